// How Holdfast signs in to a catalog. The relay plays the token endpoints, and the catalog's check of tokens.
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { upstreamAuth } from '../../src/config/upstream-auth.ts'
import { ok } from '../support/client.ts'
import { unique, useLab } from '../support/lab.ts'
import { failure, startRelay } from '../support/relay.ts'

const SECRET = 'the_client_secret'
const TOKENS = /POST .*\/oauth\/tokens/
const lab = useLab()

const serve = (catalog) => lab.restart({ catalogs: [{ name: 'lake', url: lab.relay.url, ...catalog }] })
const list = () => lab.etl.get('namespaces')
const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(String(body)))
const everythingSaid = (answer) => answer.text + JSON.stringify(lab.logs)

async function headersSent() {
  await ok(list())
  return lab.relay.seen(/GET .*namespaces/).at(-1).headers
}
const tokenSent = async () => (await headersSent()).authorization

/** Grants `t1`, `t2` and so on. */
function grantTokens(extra = {}, relay = lab.relay) {
  let count = 0
  relay.on(TOKENS, () => ({ status: 200, body: { access_token: `t${++count}`, ...extra } }))
}

function fileWith(content) {
  const path = join(lab.folder, unique('file'))
  writeFileSync(path, content)
  return path
}

describe('with oauth2', () => {
  const auth = { type: 'oauth2', clientId: 'holdfast', clientSecret: SECRET }

  test("Polaris's realm header goes on the token request too", async () => {
    lab.relay.on(TOKENS, ({ request }) =>
      request.headers['polaris-realm'] === 'prod'
        ? { status: 200, body: { access_token: 't' } }
        : failure(404),
    )
    await serve({ auth })
    expect((await list()).error.message).toContain('the token endpoint answered 404')

    await serve({
      auth,
      headers: { 'Polaris-Realm': 'prod', 'Content-Type': 'a/b', Authorization: 'Basic eA==' },
    })
    expect(await headersSent()).toMatchObject({ authorization: 'Bearer t', 'polaris-realm': 'prod' })
    const { headers } = lab.relay.seen(TOKENS).at(-1)
    expect(headers['content-type']).toContain('x-www-form-urlencoded')
    expect(headers).not.toHaveProperty('authorization')
  })

  test("a token endpoint on another origin gets none of the catalog's headers", async () => {
    const provider = await startRelay(lab.relay.url)
    onTestFinished(provider.stop)
    grantTokens({}, provider)
    await serve({ auth: { ...auth, tokenUrl: `${provider.url}/oauth/tokens` }, headers: { 'X-Key': 'k' } })

    expect(await headersSent()).toMatchObject({ authorization: 'Bearer t1', 'x-key': 'k' })
    expect(provider.requests[0].headers).not.toHaveProperty('x-key')
  })

  test.each([
    ['a secret alone', { clientId: undefined, scope: 'session:role:R' }, { scope: 'session:role:R' }],
    [
      'an audience and a resource',
      { audience: 'lake', resource: 'urn:lake' },
      { client_id: 'holdfast', scope: 'catalog', audience: 'lake', resource: 'urn:lake' },
    ],
  ])('the form has %s', async (_, settings, fields) => {
    grantTokens()
    await serve({ auth: { ...auth, ...settings } })
    await ok(list())
    expect(lab.relay.seen(TOKENS).map(formOf)).toEqual([
      { grant_type: 'client_credentials', client_secret: SECRET, ...fields },
    ])
  })

  test.each([
    [
      'a refusal',
      { status: 401, body: { error: 'invalid_client', error_description: SECRET } },
      502,
      '401 (invalid_client)',
    ],
    ['an echo of the secret', { status: 400, body: { error: SECRET } }, 502, '400 without a token'],
    ['a page of text', { status: 200, body: SECRET }, 502, '200 without a token'],
    ['a redirect', { status: 307, body: '', headers: { location: '/v1/oauth/tokens' } }, 502, '307'],
    ['a lost connection', 'hang up', 502, 'did not answer (UND_ERR_SOCKET)'],
    ['throttling', failure(429), 429, 'answered 429'],
  ])('%s is named without the secret, and the next request tries again', async (_, answer, code, words) => {
    lab.relay.on(TOKENS, () => answer)
    await serve({ auth })
    const refused = await list()
    expect(refused.error).toMatchObject({
      code,
      reason: code === 429 ? 'too_many_requests' : 'upstream_failed',
      message: expect.stringContaining(words),
    })
    expect(everythingSaid(refused)).not.toContain(SECRET)

    grantTokens()
    expect(await tokenSent()).toBe('Bearer t1')
  })

  test('a token that is still good outlasts a failed renewal', async () => {
    grantTokens({ expires_in: 100 })
    await serve({ auth })
    await Promise.all([list(), list(), list()])
    expect(lab.relay.seen(TOKENS)).toHaveLength(1)
    lab.relay.on(TOKENS, () => failure(429))
    const now = performance.now.bind(performance)
    const clock = vi.spyOn(performance, 'now')
    onTestFinished(() => clock.mockRestore())
    const { connection } = lab.context.upstreams[0]
    const config = () => connection.send('/v1/config', { method: 'GET', identity: 'service' })

    clock.mockImplementation(() => now() + 80_000)
    expect((await config()).status).toBe(200)
    await expect.poll(() => lab.relay.seen(TOKENS)).toHaveLength(2)
    expect((await config()).status).toBe(200)
    expect(lab.relay.seen(TOKENS)).toHaveLength(2)

    clock.mockImplementation(() => now() + 95_000)
    await expect(config()).rejects.toMatchObject({ reason: 'too_many_requests' })
  })
})

describe('with google', () => {
  /** Workload identity federation: unlike a service account's key, its file names the token endpoint. */
  const federation = (extra = {}) =>
    JSON.stringify({
      type: 'external_account',
      audience: 'pool',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${lab.relay.url}/oauth/tokens`,
      credential_source: { file: fileWith(SECRET) },
      quota_project_id: 'billed',
      ...extra,
    })

  beforeEach(() => {
    vi.stubEnv('METADATA_SERVER_DETECTION', 'none')
    vi.stubEnv('NO_PROXY', '127.0.0.1')
    vi.stubEnv('GOOGLE_CLOUD_QUOTA_PROJECT', undefined)
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', fileWith(federation()))
    return () => vi.unstubAllEnvs()
  })

  test('default credentials give a token and a quota project, and a new token after a 401', async () => {
    grantTokens({ expires_in: 3600 })
    await serve({ auth: { type: 'google' } })
    expect(await headersSent()).toMatchObject({ authorization: 'Bearer t1', 'x-goog-user-project': 'billed' })
    expect(lab.relay.seen(TOKENS).map(formOf)).toMatchObject([
      { subject_token: SECRET, scope: 'https://www.googleapis.com/auth/cloud-platform' },
    ])

    lab.relay.once(/GET/, () => failure(401))
    expect(await tokenSent()).toBe('Bearer t2')
  })

  test('a token is renewed when it runs out', async () => {
    grantTokens({ expires_in: 1 })
    await serve({ auth: { type: 'google' } })
    const first = await tokenSent()
    await sleep(1000)
    expect(await tokenSent()).not.toBe(first)
  })

  test('keyFile, scopes and a configured quota project come before the defaults', async () => {
    grantTokens({ expires_in: 3600 })
    const keyFile = fileWith(`\ufeff${federation({ audience: 'other' })}`)
    await serve({
      auth: { type: 'google', keyFile, scopes: ['a', 'b'] },
      headers: { 'X-Goog-User-Project': 'mine' },
    })
    expect((await headersSent())['x-goog-user-project']).toBe('mine')
    expect(formOf(lab.relay.seen(TOKENS)[0])).toMatchObject({ audience: 'other', scope: 'a b' })
  })

  test.each([
    [
      { status: 400, body: { error: 'invalid_grant', error_description: SECRET } },
      502,
      '400 (invalid_grant)',
    ],
    [failure(429), 429, 'answered 429'],
    ['hang up', 502, 'did not answer (ECONNRESET)'],
  ])('a failure at Google is named without the secret: %#', async (answer, code, words) => {
    lab.relay.on(TOKENS, () => answer)
    await serve({ auth: { type: 'google' } })
    const refused = await list()
    expect(refused.error).toMatchObject({ code, message: expect.stringContaining(words) })
    expect(everythingSaid(refused)).not.toContain(SECRET)
  })

  test.each([
    ['{"key": hunter2}', 'not valid JSON'],
    ['{}', 'no usable Google credentials'],
    ['null', 'no usable Google credentials'],
  ])('credentials of %s are refused, with no fallback to others', async (content, words) => {
    await serve({ auth: { type: 'google', keyFile: fileWith(content) } })
    expect((await list()).error.message).toContain(words)

    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', fileWith(content))
    await serve({ auth: { type: 'google' } })
    const refused = await list()
    expect(refused.error.message).toContain(words)
    expect(everythingSaid(refused)).not.toContain('hunter2')
    expect(lab.relay.requests).toEqual([])
  })
})

describe('with a token file', () => {
  const serveFile = (tokenFile) => serve({ auth: { type: 'bearer', tokenFile } })

  test.each([
    ['a final newline', 'a.b-c=\n'],
    ['CRLF', 'a.b-c=\r\n'],
    ['a byte order mark', '\ufeffa.b-c='],
    ['blank lines and spaces', '\n a.b-c= \n\n'],
    ["PowerShell's UTF-16", Buffer.from('\ufeffa.b-c=\r\n', 'utf16le')],
  ])('the token is read with %s', async (_, content) => {
    await serveFile(fileWith(content))
    expect(await tokenSent()).toBe('Bearer a.b-c=')
  })

  test('a token that Kubernetes swaps in is noticed', async () => {
    const volume = join(lab.folder, unique('volume'))
    const project = (token) => {
      mkdirSync(join(volume, token), { recursive: true })
      writeFileSync(join(volume, token, 'token'), token)
      symlinkSync(token, join(volume, '..data_tmp'))
      renameSync(join(volume, '..data_tmp'), join(volume, '..data'))
    }
    project('first')
    symlinkSync('..data/token', join(volume, 'token'))
    await serveFile(join(volume, 'token'))
    expect(await tokenSent()).toBe('Bearer first')

    project('second')
    await expect.poll(tokenSent).toBe('Bearer second')
  })

  test('the file is not read for each request, but is at once after a 401', async () => {
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now())
    onTestFinished(() => clock.mockRestore())
    const file = fileWith('first')
    await serveFile(file)
    writeFileSync(file, 'second')
    expect(await tokenSent()).toBe('Bearer first')

    lab.relay.once(/GET/, () => failure(401))
    expect(await tokenSent()).toBe('Bearer second')
  })

  test.each([
    ['missing', (file) => rmSync(file), 'cannot be read (ENOENT)'],
    ['empty', (file) => writeFileSync(file, '\n'), 'is empty'],
    ['two lines', (file) => writeFileSync(file, `${SECRET}\nmore`), 'must hold only the token'],
    ['JSON', (file) => writeFileSync(file, `{"token":"${SECRET}"}`), 'must hold only the token'],
  ])('a file that is %s fails requests until it is mended, and stops a start', async (_, spoil, words) => {
    const file = fileWith('good')
    await serveFile(file)
    spoil(file)
    await expect.poll(async () => (await list()).error?.message).toContain(`its tokenFile ${words}`)
    expect(everythingSaid(await list())).not.toContain(SECRET)

    writeFileSync(file, 'mended')
    expect(await tokenSent()).toBe('Bearer mended')

    spoil(file)
    await expect(serveFile(file)).rejects.toThrow(`tokenFile of catalog lake: ${file} ${words}`)
  })
})

test.each([
  [{ type: 'bearer' }, 'needs exactly one of token and tokenFile'],
  [{ type: 'bearer', token: 't', tokenFile: 'f' }, 'needs exactly one of token and tokenFile'],
  [{ type: 'oauth2', clientSecret: 's', tokenUrl: 'https://a:b@id.test/t' }, 'must have no user or password'],
])('the setting %j is refused', (auth, message) => {
  expect(upstreamAuth.safeParse(auth).error.issues).toMatchObject([{ message }])
})

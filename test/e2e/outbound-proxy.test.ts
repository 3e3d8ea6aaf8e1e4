// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, with a real forward proxy. Only that proxy can resolve the `.test` names.
import dns from 'node:dns'
import { once } from 'node:events'
import { connect } from 'node:net'
import { createServer } from 'node:tls'
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { mirrorsSchema } from '../../src/config/mirrors.ts'
import { readRanger } from '../../src/mirror/read.ts'
import { outboundFetch, outboundPool } from '../../src/outbound.ts'
import { receive } from '../../src/upstream/receive.ts'
import { createAuthority, readPems } from '../support/certificates.ts'
import { Client, ok } from '../support/client.ts'
import { startForwardProxy } from '../support/forward-proxy.ts'
import { startIdentityProvider } from '../support/identity-provider.ts'
import { useLab } from '../support/lab.ts'
import { startRelay } from '../support/relay.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const OAUTH2 = { type: 'oauth2', clientSecret: 'secret' }
const lab = useLab()
const authority = createAuthority()
afterAll(authority.remove)

let proxy: Awaited<ReturnType<typeof startForwardProxy>>
beforeEach(async () => {
  proxy = await startForwardProxy()
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'])
    for (const spelling of [name, name.toLowerCase()]) vi.stubEnv(spelling, undefined)
  // No name server is asked. `inside.test` is the one host that can be reached without the proxy.
  const { lookup } = dns
  const resolver = vi.spyOn(dns, 'lookup').mockImplementation((host, options, done) => {
    if (/^(inside\.test|localhost|127\.0\.0\.1)$/.test(host)) return lookup('127.0.0.1', options, done)
    process.nextTick(done, Object.assign(new Error(`no such host: ${host}`), { code: 'ENOTFOUND' }))
  })
  lab.relay.on(/oauth\/tokens/, () => ({ status: 200, body: { access_token: 'granted' } }))
  return () => {
    proxy.stop()
    resolver.mockRestore()
    vi.unstubAllEnvs()
  }
})

const serve = (catalog) => lab.restart({ catalogs: [{ name: 'lake', ...catalog }] })
const list = () => lab.etl.get('namespaces')
const relayAt = (host, relay = lab.relay) => relay.url.replace('127.0.0.1', host)

/** The relay behind TLS that asks for a client certificate, and the `tls` settings that reach it. */
async function secureCatalog(host = 'catalog.test', certified = host) {
  const { ca } = authority
  const pems = readPems({ ca, ...authority.issue('catalog', `DNS:${certified}`) })
  const server = createServer({ ...pems, requestCert: true }, (socket) => {
    const plain = connect(new URL(lab.relay.url).port, '127.0.0.1')
    socket.pipe(plain).pipe(socket)
    for (const end of [socket, plain])
      end.on('error', () => {}).on('close', () => [socket.end(), plain.end()])
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return { url: `https://${host}:${server.address().port}`, tls: { ca, ...authority.issue('holdfast') } }
}

describe.each([
  ['https', 'HTTPS_PROXY', secureCatalog, 'CONNECT'],
  ['http', 'HTTP_PROXY', (host = 'catalog.test') => ({ url: relayAt(host) }), 'GET'],
])('a catalog on %s', (_, variable, catalogAt, method) => {
  beforeEach(() => void vi.stubEnv(variable, proxy.url))

  test('is read and written through the proxy, its token endpoint included', async () => {
    const ns = await lab.namespace('t')
    const catalog = await catalogAt()
    await serve({ ...catalog, auth: OAUTH2 })
    await ok(lab.etl.load(`${ns}.t`))
    await ok(lab.etl.rename(`${ns}.t`, `${ns}.u`))

    const { host } = new URL(catalog.url)
    expect(lab.relay.seen(/rename/)[0].headers).toMatchObject({ host, authorization: 'Bearer granted' })
    expect(proxy.seen).toContainEqual(expect.stringMatching(`^${method} .*${host}`))
  })

  test("is reached with the proxy's password, which it never sees", async () => {
    proxy.login = 'holdfast:p@ss'
    const catalog = { ...(await catalogAt()), auth: OAUTH2 }
    for (const auth of [OAUTH2, { type: 'none' }]) {
      await serve({ ...catalog, auth })
      expect((await list()).status).toBe(502)
    }

    vi.stubEnv(variable.toLowerCase(), proxy.url.replace('http://', 'holdfast:p%40ss@'))
    await serve(catalog)
    await ok(list())
    expect(lab.relay.requests.at(-1).headers).not.toHaveProperty('proxy-authorization')
  })

  test('keeps its timeout, whether the catalog or the proxy stalls', async () => {
    const catalog = { ...(await catalogAt()), timeout: '300ms' }
    await serve(catalog)
    const { release } = lab.relay.pause(/config/)
    onTestFinished(() => release('hang up'))
    expect((await list()).error.message).toContain('UND_ERR_HEADERS_TIMEOUT')

    proxy.isStalled = true
    await serve(catalog)
    expect((await list()).error.message).toContain('UND_ERR_HEADERS_TIMEOUT')
  })

  test('keeps its size limit', async () => {
    const { url, tls } = await catalogAt()
    const pool = outboundPool(new URL(url), { connect: tls && readPems(tls), maxResponseSize: 10 })
    onTestFinished(() => pool.destroy())
    await expect(receive(pool, { method: 'GET', path: '/v1/config' })).rejects.toMatchObject({
      code: 'UND_ERR_RES_EXCEEDED_MAX_SIZE',
    })
  })

  test.each([
    ['NO_PROXY', 'other.test, inside.test'],
    ['no_proxy', '.test'],
    ['NO_PROXY', '*'],
  ])('is reached directly with %s=%s', async (name, value) => {
    vi.stubEnv(name, value)
    await serve(await catalogAt('inside.test'))
    await ok(list())
    expect(proxy.seen).toEqual([])
  })

  test("is reached directly when only the other scheme's proxy is set", async () => {
    vi.stubEnv(variable, '')
    vi.stubEnv(variable === 'HTTP_PROXY' ? 'HTTPS_PROXY' : 'HTTP_PROXY', proxy.url)
    await serve(await catalogAt('inside.test'))
    await ok(list())
    expect(proxy.seen).toEqual([])
  })
})

describe('signing in', () => {
  const DISCOVERY = '/.well-known/openid-configuration'
  const trust = (issuer, settings = {}) =>
    lab.restart({
      auth: {
        issuers: [{ issuer, audience: 'holdfast', ...settings }],
        tokenUrl: `${issuer}/token`,
        login: { issuer, clientId: 'holdfast-cli' },
      },
    })
  const whoami = (token) => new Client(lab.url, { token }).api('GET', '/whoami')
  const refresh = () =>
    new Client(lab.url).post('/v1/oauth/tokens', 'grant_type=refresh_token&refresh_token=earlier')

  let provider: Awaited<ReturnType<typeof startIdentityProvider>>
  beforeEach(async () => {
    provider = await startIdentityProvider()
    provider.url = relayAt('id.test', provider)
    provider.claims = { sub: 'kim', groups: ['auditors'] }
    vi.stubEnv('XDG_CONFIG_HOME', folderWith({}))
    for (const name of ['HOLDFAST_TOKEN', 'HOLDFAST_CREDENTIAL']) vi.stubEnv(name, undefined)
    return provider.stop
  })

  test('the token relay, discovery and keys go through HTTP_PROXY', async () => {
    vi.stubEnv('HTTP_PROXY', proxy.url)
    await trust(provider.url)
    provider.refreshTokens.add('earlier')
    await ok(whoami((await ok(refresh())).body.access_token))
    expect(proxy.seen).toEqual([
      `POST ${provider.url}/token`,
      `GET ${provider.url}${DISCOVERY}`,
      `GET ${provider.url}/keys`,
    ])
  })

  test('the command line reaches Holdfast and the provider through HTTP_PROXY', async () => {
    vi.stubEnv('HTTP_PROXY', proxy.url)
    await trust(provider.url)
    const url = relayAt('holdfast.test', lab)
    for (const command of ['login', 'changes'])
      expect((await holdfast(undefined, command, '--url', url)).code).toBe(0)
    expect(proxy.seen).toEqual(
      expect.arrayContaining([
        `GET ${url}/api/v1/login`,
        `POST ${provider.url}/device`,
        `POST ${provider.url}/token`,
        expect.stringContaining(`GET ${url}/api/v1/changes`),
      ]),
    )
  })

  test('each of them is tunnelled through HTTPS_PROXY, and checks the certificate inside', async () => {
    vi.stubEnv('HTTPS_PROXY', proxy.url)
    const { url } = await secureCatalog('id.test')
    const tunnels = () => new Set(proxy.seen.splice(0))
    const tunnel = new Set([`CONNECT ${new URL(url).host}`])
    const token = await provider.mint({ iss: url })
    for (const settings of [{}, { jwksUri: `${url}/keys` }]) {
      await trust(url, settings)
      expect([(await whoami(token)).status, tunnels()]).toEqual([503, tunnel])
    }
    expect([(await refresh()).status, tunnels()]).toEqual([503, tunnel])
    for (const server of [url, lab.url]) {
      const { err } = await holdfast(undefined, 'login', '--url', server)
      expect([err, tunnels()]).toEqual([expect.stringContaining('certificate'), tunnel])
    }
  })
})

describe('with both variables set', () => {
  beforeEach(() => {
    vi.stubEnv('HTTP_PROXY', proxy.url)
    vi.stubEnv('HTTPS_PROXY', proxy.url)
  })

  test.each(['127.0.0.1', 'localhost', '[::ffff:127.0.0.1]'])(
    'a catalog on %s is reached directly',
    async (host) => {
      await serve({ url: relayAt(host), auth: OAUTH2 })
      await ok(list())
      expect((await outboundFetch(`${relayAt(host)}/v1/config`)).status).toBe(200)
      expect(proxy.seen).toEqual([])
    },
  )

  test('a certificate for another host is refused inside the tunnel', async () => {
    await serve(await secureCatalog('catalog.test', 'other.test'))
    expect((await list()).status).toBe(502)
    expect(proxy.seen[0]).toMatch(/^CONNECT catalog.test/)
    expect(lab.relay.requests).toEqual([])
  })

  test('a token endpoint elsewhere is reached through the proxy', async () => {
    const tokenUrl = `${relayAt('id.test')}/oauth/tokens`
    await serve({ url: lab.relay.url, auth: { ...OAUTH2, tokenUrl } })
    await ok(list())
    expect(proxy.seen).toEqual([`POST ${tokenUrl}`])
  })

  test("a token endpoint elsewhere is not trusted by the catalog's authority", async () => {
    const [catalog, provider] = [await secureCatalog(), await secureCatalog('id.test')]
    await serve({ ...catalog, auth: { ...OAUTH2, tokenUrl: `${provider.url}/oauth/tokens` } })
    expect((await list()).error.message).toMatch(/the token endpoint did not answer \(.*(CERT|SIGNATURE)/)
    expect(proxy.seen).toEqual([`CONNECT ${new URL(provider.url).host}`])
  })

  test('Ranger is read through the proxy', async () => {
    const ranger = await startRelay(lab.relay.url)
    onTestFinished(ranger.stop)
    ranger.on(/./, ({ request }) => ({
      status: 200,
      body: request.url.includes('/name/') ? { name: 's' } : [],
    }))
    const [mirror] = mirrorsSchema.parse([
      { name: 'r', url: relayAt('ranger.test', ranger), service: 's', catalogs: { iceberg: 'lake' } },
    ])
    expect(await readRanger(mirror, new AbortController().signal)).toEqual({ policies: [], roles: [] })
    expect(proxy.seen).toHaveLength(ranger.requests.length)
  })

  test('a long answer arrives whole, and a stalled call can be given up', async () => {
    const url = `${relayAt('id.test')}/long`
    lab.relay.on(/long/, () => ({ status: 200, body: 'x'.repeat(5_000_000) }))
    expect(await (await outboundFetch(new Request(url))).text()).toHaveLength(5_000_000)

    proxy.isStalled = true
    for (const stalled of [url, url.replace('http', 'https')])
      await expect(outboundFetch(stalled, { signal: AbortSignal.timeout(100) })).rejects.toThrow(/timeout/)
  })

  test.each(['pass#word', '100%sure'])(
    'the password %s stops the start, and is not quoted',
    async (password) => {
      vi.stubEnv('HTTP_PROXY', `http://holdfast:${password}@proxy.test`)
      await expect(serve({ url: relayAt('catalog.test') })).rejects.toThrow(
        /^HTTP_PROXY must be an http:\/\/ or https:\/\/ URL, with any password percent-encoded\.$/,
      )
    },
  )

  test("the other scheme's variable may be one that Holdfast cannot use", async () => {
    vi.stubEnv('HTTP_PROXY', 'socks5://proxy.test:1080')
    await serve(await secureCatalog())
    await ok(list())
  })
})

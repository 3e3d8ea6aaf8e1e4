import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest'
import { savedToken } from '../../src/cli/device-flow.ts'
import { Client } from '../support/client.ts'
import { startIdentityProvider } from '../support/identity-provider.ts'
import { startLab, useLab } from '../support/lab.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const provider = await startIdentityProvider()
const usual = { ...provider, claims: { sub: 'kim', groups: ['auditors'] } }
afterAll(() => provider.stop())
const lab = useLab({
  auth: {
    issuers: [{ issuer: provider.url, audience: 'holdfast' }],
    login: { issuer: provider.url, clientId: 'holdfast-cli' },
  },
})

let folder: string
beforeEach(() => {
  Object.assign(provider, usual)
  const home = folderWith({})
  folder = join(home, 'holdfast')
  vi.stubEnv('XDG_CONFIG_HOME', home)
  for (const name of ['HOLDFAST_TOKEN', 'HOLDFAST_CREDENTIAL']) vi.stubEnv(name, undefined)
})
afterEach(() => vi.unstubAllEnvs())

const at = (url, ...args) => holdfast(undefined, ...args, '--url', url)
const run = (...args) => at(lab.url, ...args)
const savedFile = () => join(folder, readdirSync(folder)[0])
const failing = (words) => ({ code: 1, out: '', err: expect.stringContaining(words) })

/** Signs in, and waits until the token is due for renewal. Later tokens last. */
async function signInBriefly() {
  provider.lifetime = 0.1
  await run('login')
  provider.lifetime = usual.lifetime
  await sleep(150)
}

/** Makes one of the saved sign-in's times pass. */
function pass(time) {
  const file = savedFile()
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), [time]: 0 }))
}

test('a person who knows only the URL signs in, and the other commands then work', async () => {
  expect(await run('changes')).toEqual(failing('holdfast login'))
  const { out, err } = await run('login')
  expect(err).toMatch(new RegExp(`${provider.url}/activate[^]*WDJB-MJHT`))
  expect(out).toBe(`Signed in to ${lab.url} as user:kim, in 1 group.`)
  expect((await at(`${lab.url}/`, 'changes')).code).toBe(0)
  expect([statSync(folder).mode & 0o777, statSync(savedFile()).mode & 0o777]).toEqual([0o700, 0o600])

  await run('logout')
  expect(readdirSync(folder)).toEqual([])
  expect(await run('token')).toEqual(failing('not signed in'))
})

test("`token` prints only the sign-in's token, whatever the environment has", async () => {
  await run('login')
  vi.stubEnv('HOLDFAST_TOKEN', 'stale')
  const { out, err } = await run('token')
  expect(err).toBe('')
  const { body } = await new Client(lab.url, { token: out }).api('GET', '/whoami')
  expect(body).toEqual({ actor: 'user:kim', groups: ['auditors'] })
})

test('a token or credential that is given comes before the saved sign-in', async () => {
  await run('login')
  expect(await run('changes', '--token', lab.eve.token)).toEqual(failing('user:eve'))
  expect(await run('changes', '--credential', 'ada:ada-secret')).toEqual(failing('user:ada'))
})

test('a sign-in is never sent to another server, though on the same host', async () => {
  await run('login')
  for (const url of [lab.relay.url, `${lab.url}/other`, lab.url.replace('http:', 'https:')]) {
    expect(await at(url, 'changes')).toEqual(failing('Give --token'))
    expect(await at(url, 'token')).toEqual(failing('not signed in'))
  }
})

test('a token is renewed when due, once however many ask, and again with the next refresh token', async () => {
  await signInBriefly()
  const tokens = new Set(await Promise.all([1, 2, 3, 4].map(() => savedToken(lab.url))))
  expect(tokens.size).toBe(1)
  pass('renewAt')
  const { code, out } = await run('token')
  expect([code, tokens.has(out)]).toEqual([0, false])
})

test('a lock that a killed command left does not stop the next', async () => {
  await signInBriefly()
  const lock = `${savedFile()}.lock`
  writeFileSync(lock, '')
  utimesSync(lock, 0, 0)
  expect((await run('token')).code).toBe(0)
})

test('while the provider is down, a token serves until it expires, and the sign-in is kept', async () => {
  await run('login')
  pass('renewAt')
  provider.isDown = true
  expect((await run('token')).code).toBe(0)
  pass('expiresAt')
  expect(await run('token')).toEqual(failing('Cannot renew'))
  provider.isDown = false
  expect((await run('token')).code).toBe(0)
})

test.each([
  [429, 'too_many_requests'],
  [400, 'temporarily_unavailable'],
])('a renewal that is answered %i %s does not end the sign-in', async (status, error) => {
  await run('login')
  pass('renewAt')
  provider.refusal = { status, body: { error } }
  expect((await run('token')).code).toBe(0)
  pass('expiresAt')
  expect(await run('token')).toEqual(failing(`Cannot renew your sign-in at ${provider.url}: ${error}`))
})

test('a refresh token that the provider quotes in its refusal is not printed', async () => {
  await signInBriefly()
  const { refreshToken } = JSON.parse(readFileSync(savedFile(), 'utf8'))
  const body = { error: 'invalid_grant', error_description: `Invalid refresh token: ${refreshToken}` }
  provider.refusal = { status: 400, body }
  const { err } = await run('token')
  expect(err).toContain('invalid_grant')
  expect(err).not.toContain(refreshToken)
})

test('a sign-in that has ended, or whose file is damaged, says to sign in again', async () => {
  await signInBriefly()
  provider.refreshTokens.clear()
  expect(await run('token')).toEqual(failing('invalid_grant. Run holdfast login'))

  provider.givesRefreshTokens = false
  await signInBriefly()
  expect(await run('token')).toEqual(failing('no refresh token. Run holdfast login'))

  writeFileSync(savedFile(), '{"accessToken":')
  expect(await run('token')).toEqual(failing('damaged. Run holdfast login'))
})

test.each([
  ['the person declines', { deviceError: 'access_denied' }, 'access_denied'],
  [
    'the client may not use the flow',
    { refusal: { status: 400, body: { error: 'unauthorized_client', error_description: 'Flow is off' } } },
    'unauthorized_client (Flow is off)',
  ],
  ['the provider is down', { isDown: true }, 'answered 503'],
  ['the token is for another audience', { claims: { sub: 'lee', aud: 'mail' } }, '"aud"'],
  ['the token lacks its groups', { claims: { sub: 'lee', hasgroups: true } }, 'hasgroups'],
])('when %s, `login` says so and the earlier sign-in stays', async (_, change, cause) => {
  await run('login')
  const before = await run('token')
  Object.assign(provider, change)
  expect(await run('login')).toEqual(failing(cause))
  expect(await run('token')).toEqual(before)
})

test('a server without auth.login says so', async () => {
  expect(await at((await startLab()).url, 'login')).toEqual(failing('no auth.login'))
})

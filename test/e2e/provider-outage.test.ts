// An identity provider that is down or silent, while hours pass.
import { randomUUID } from 'node:crypto'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Client } from '../support/client.ts'
import { startIdentityProvider } from '../support/identity-provider.ts'
import { startLab } from '../support/lab.ts'
import { measure } from '../support/scrape.ts'

const MINUTE = 60_000
const HOUR = 60 * MINUTE

/** A replica that has fetched its provider's keys. */
async function signedIn(settings = {}) {
  const provider = await startIdentityProvider()
  onTestFinished(provider.stop)
  const lab = await startLab({
    auth: { issuers: [{ issuer: provider.url, audience: 'holdfast', ...settings }] },
    replicas: { lease: '500h' },
  })
  // Each token is new, so that none is remembered.
  const mint = () => provider.mint({ sub: 'kim', jti: randomUUID(), exp: Date.now() })
  const ask = async (token = mint()) => new Client(lab.url, { token: await token }).api('GET', '/whoami')
  const statusOf = async (token = undefined) => (await ask(token)).status
  const staleSeconds = () => measure(lab.url, 'stale_keys_seconds', { issuer: provider.url })
  expect(await statusOf()).toBe(200)
  return { provider, lab, mint, ask, statusOf, staleSeconds, skip: skipper() }
}

/** Returns a function that moves this process's clocks forward. */
function skipper() {
  let skipped = 0
  for (const clock of [Date, performance]) {
    const now = clock.now.bind(clock)
    const spy = vi.spyOn(clock, 'now').mockImplementation(() => now() + skipped)
    onTestFinished(() => spy.mockRestore())
  }
  return (milliseconds) => {
    skipped += milliseconds
  }
}

test('the last keys serve for a day of an outage, and no longer', async () => {
  const { provider, lab, ask, statusOf, staleSeconds, skip } = await signedIn()
  provider.isDown = true

  skip(23 * HOUR)
  expect(await statusOf()).toBe(200)
  await expect.poll(staleSeconds).toBeGreaterThanOrEqual(23 * 3600)
  skip(MINUTE)
  await expect.poll(() => lab.logs.find(({ job }) => job === 'keys')?.err.message).toContain(provider.url)

  skip(HOUR)
  expect((await ask()).error).toMatchObject({ code: 503, message: expect.stringContaining(provider.url) })

  provider.isDown = false
  await expect.poll(statusOf).toBe(200)
  await expect.poll(staleSeconds).toBe(0)
})

test('keys that the provider says are gone do not serve as if it were down', async () => {
  const { provider, statusOf, skip } = await signedIn()
  provider.isGone = true

  skip(11 * MINUTE)

  expect(await statusOf()).toBe(503)
})

test('keysOutage sets that time', async () => {
  const { provider, statusOf, skip } = await signedIn({ keysOutage: '1h' })
  provider.isDown = true

  skip(59 * MINUTE)
  expect(await statusOf()).toBe(200)
  skip(2 * MINUTE)
  expect(await statusOf()).toBe(503)
})

test('requests do not wait for a silent provider', async () => {
  const { provider, statusOf, staleSeconds, skip } = await signedIn()
  provider.isDown = true
  skip(HOUR)
  await expect.poll(staleSeconds).toBeGreaterThan(0)
  provider.isSilent = true
  skip(11_000)
  await expect.poll(() => provider.unanswered).toHaveLength(1)

  for (let request = 0; request < 5; request++) expect(await statusOf()).toBe(200)

  expect(provider.unanswered.map(({ closed }) => closed)).toEqual([false])
})

test('a key that is withdrawn stops working', async () => {
  const { provider, mint, statusOf, skip } = await signedIn()
  const old = await mint()
  await provider.rotateKey()

  skip(11 * MINUTE)

  expect(await statusOf(old)).toBe(401)
})

test('a key that was withdrawn during an outage stops working when it ends, without a request', async () => {
  const { provider, mint, statusOf, staleSeconds, skip } = await signedIn()
  const old = await mint()
  provider.isDown = true
  skip(HOUR)
  await expect.poll(staleSeconds).toBeGreaterThan(0)

  await provider.rotateKey()
  provider.isDown = false
  skip(11_000)
  await expect.poll(staleSeconds).toBe(0)

  expect(await statusOf(old)).toBe(401)
})

test('an unknown key gets 503 during an outage, since it may be a new one', async () => {
  const { provider, statusOf, skip } = await signedIn()
  provider.isDown = true
  await provider.rotateKey()
  skip(HOUR)

  expect(await statusOf()).toBe(503)
  provider.isDown = false
  await expect.poll(statusOf).toBe(200)
})

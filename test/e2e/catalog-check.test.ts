import { expect, test } from 'vitest'
import { checkCatalog, runCheck } from '../support/catalog-check.ts'
import { ok } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { createProfile } from '../support/profiles/profile.ts'
import { failure } from '../support/relay.ts'

// The profile changes nothing, but lists only this file's namespaces.
const lab = useLab({ profile: createProfile({ layers: [] }) })

test('it only reads, and prints settings that end what it reported', async () => {
  const ns = await lab.namespace('a')
  const shared = `${(await lab.direct.load(`${ns}.a`)).body.metadata.location}-shared`
  for (const name of ['b', 'c'])
    await ok(lab.direct.create(`${ns}.${name}`, { properties: { 'write.data.path': shared } }))

  const { code, out } = await runCheck(lab, {})
  const before = await checkCatalog(lab)
  const after = await checkCatalog(lab, before.settings)

  expect(code).toBe(0)
  expect(out).toMatch(new RegExp(`locations +limit +No escape .*${ns}`))
  expect(out).toContain(
    `Add to catalog lake:\n    recursiveDrop: emulate\n    sharedLocations:\n      - ${shared}`,
  )
  expect([after.outcomes.locations, after.settings]).toEqual(['ok', {}])
  expect(lab.relay.seen(/^(?!GET)/)).toEqual([])
})

test.each([
  ['a wrong url', /config/, 404, 'sign-in', 'url'],
  ['refused credentials', /config/, 401, 'sign-in', 'credentials'],
  ['a prefix that lists nothing', /namespaces/, 404, 'namespaces', 'prefix'],
])('%s fails it, with the cause', async (_, route, status, check, cause) => {
  lab.relay.on(route, () => failure(status))
  const { code, results } = await checkCatalog(lab)
  expect([code, results[check]]).toMatchObject([
    1,
    { outcome: 'failed', sentence: expect.stringContaining(cause) },
  ])
})

test('it finds a catalog that ignores the uuid which a commit requires', async () => {
  const ns = await lab.namespace()
  lab.relay.on(/^POST .*\/tables\/holdfast/, ({ request, forward }) =>
    forward({ body: JSON.stringify({ ...JSON.parse(request.body), requirements: [] }) }),
  )
  const { results } = await checkCatalog(lab, {}, '--write', ns)
  expect(results.commits).toMatchObject({ outcome: 'limit', promise: 'No inheritance' })
})

test('it drops a scratch table that it cannot load', async () => {
  const ns = await lab.namespace()
  lab.relay.on(/^GET .*tables\/holdfast/, () => failure(404))
  const { outcomes } = await checkCatalog(lab, {}, '--write', ns)
  expect([outcomes.creates, outcomes.drops, await lab.direct.namesIn(ns)]).toEqual(['failed', 'ok', []])
})

test("it does not advise sharing a table's own folder", async () => {
  const ns = await lab.namespace('inner')
  const location = (await lab.direct.load(`${ns}.inner`)).body.metadata.location.replace(/\/inner$/, '')
  await ok(lab.direct.create(`${ns}.outer`, { location }))
  const { outcomes, settings } = await checkCatalog(lab)
  expect([outcomes.locations, settings.sharedLocations ?? []]).toEqual([
    'limit',
    expect.not.arrayContaining([location]),
  ])
})

test('it names a scratch table that it could not drop', async () => {
  const ns = await lab.namespace()
  lab.relay.on(/^DELETE/, () => failure(403))
  const { code, results } = await checkCatalog(lab, {}, '--write', ns)
  expect([code, results.drops.sentence]).toEqual([
    1,
    expect.stringContaining((await lab.direct.namesIn(ns))[0]),
  ])
})

test.each([
  ['a namespace that does not exist', {}, ['--write', 'absent'], 'no namespace lake.absent'],
  ['a pattern', {}, ['--write', 'a*'], 'One namespace is needed'],
  ['a catalog that is not in the file', { name: 'pond' }, [], 'only pond'],
  ['a prefix that climbs', { prefix: '../v2' }, [], 'prefix'],
  ['a shared location that is no folder', { sharedLocations: ['data'] }, [], 'not absolute'],
])('%s is refused, and nothing is written', async (_, changes, args, cause) => {
  const { code, err } = await runCheck(lab, changes, ...args)
  expect([code, err]).toEqual([1, expect.stringContaining(cause)])
  expect(lab.relay.seen(/^(?!GET)/)).toEqual([])
})

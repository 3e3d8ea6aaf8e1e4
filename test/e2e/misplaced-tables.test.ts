// Creates that the catalog puts among a masked table's files, where Holdfast could not foresee it.
import { describe, expect, inject, test } from 'vitest'
import { namespacePath, ok } from '../support/client.ts'
import { loads } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { createProfile, edited } from '../support/profiles/profile.ts'
import { failure } from '../support/relay.ts'

const hidesFolders = async (call, next) =>
  call.operation === 'loadNamespace'
    ? edited(await next(call), (body) => ({ ...body, properties: {} }))
    : next(call)
const ignoresStaging = (call, next) =>
  next(call.operation === 'createTable' ? { ...call, body: { ...call.body, 'stage-create': false } } : call)
const vends = async (call, next) =>
  edited(await next(call), (body) =>
    body?.metadata ? { ...body, config: { 's3.session-token': 'vended' } } : body,
  )

const lab = useLab({
  profile: createProfile({ layers: [hidesFolders, ignoresStaging, vends] }),
  holds: { queue: '300ms' },
})

/** `secret` has the folder that the catalog would give to `t`. */
async function scene() {
  const ns = await lab.namespace('precious')
  const location = `${inject('services').warehouse}/${ns}/t`
  await ok(lab.etl.create(`${ns}.secret`, { location }))
  await lab.rule({ allow: 'all', namespace: `lake.${ns}`, to: 'user:ada' })
  await lab.rule({ mask: 'hash', table: `lake.${ns}.secret`, columns: ['email'], to: 'user:ada' })
  return { ns, location, name: `${ns}.t` }
}

describe.each(['create', 'stage'])('a %s', (how) => {
  test('is served to nobody while it is taken back, and is then made beside those files', async () => {
    const { name, location } = await scene()
    const drop = lab.relay.pause(/^DELETE /)
    const creating = lab.ada[how](name)
    await drop.reached

    expect(await loads(name, lab.ada)).toEqual(['unavailable'])
    drop.release()

    const made = (await ok(creating)).body.metadata.location
    expect([made === location, made.replace(/\w+-t$/, 't')]).toEqual([false, location])
    expect(await lab.holds()).toEqual([])
  })

  test('gives no credentials if Holdfast cannot look at what was made, which is then quarantined', async () => {
    const { name } = await scene()
    lab.relay.on(/^GET .*tables\/t\?/, () => failure(500), 2)

    expect((await lab.ada[how](name)).text).not.toContain('vended')

    await expect.poll(() => loads(name, lab.ada)).toEqual(['quarantined'])
  })
})

test('a take-back that may still arrive keeps other tables off the name', async () => {
  const { ns, name } = await scene()
  let deliver: () => Promise<unknown>
  lab.relay.once(/^DELETE /, ({ forward }) => {
    deliver = forward
    return failure(504)
  })

  expect((await lab.ada.create(name)).error.reason).toBe('outcome_unknown')
  expect((await lab.etl.drop(name)).error.reason).toBe('table_change_held')
  await deliver()

  await expect.poll(lab.holds).toEqual([])
  expect(await lab.direct.namesIn(ns)).toEqual(['precious', 'secret'])
})

test('one that never arrives leaves the table in quarantine', async () => {
  const { name } = await scene()
  lab.relay.once(/^DELETE /, () => failure(504))
  await lab.ada.create(name)

  await ok(lab.admin.api('POST', `/holds/${(await lab.holds())[0].id}/resolve`))

  expect(await loads(name, lab.ada)).toEqual(['quarantined'])
})

test('a staging that may have made the table is never answered 429', async () => {
  const ns = await lab.namespace()
  lab.relay.once(/^POST .*tables$/, ({ forward }) => {
    lab.relay.once(/^GET .*tables\/t/, () => ({ ...failure(429), headers: { 'retry-after': '60' } }))
    return forward()
  })
  expect((await lab.etl.stage(`${ns}.t`)).error.reason).toBe('outcome_unknown')
  await expect.poll(lab.holds).toEqual([])
})

test("a namespace's location is checked before a table is sent there", async () => {
  const ns = await lab.namespace()
  await ok(lab.etl.create(`${ns}.t`))
  await ok(lab.etl.rename(`${ns}.t`, `${ns}.old`))
  const location = `${inject('services').warehouse}/other/../${ns}`
  lab.relay.on(new RegExp(`^GET .*${namespacePath(ns)}$`), () => ({
    status: 200,
    body: { properties: { location } },
  }))

  expect((await lab.etl.create(`${ns}.t`)).error.message).toContain('".." step')
  expect(await lab.direct.namesIn(ns)).toEqual(['old'])
})

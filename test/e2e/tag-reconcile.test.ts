// Tags and paths through changes behind the proxy, and in the folders of dropped tables.
import { describe, expect, test } from 'vitest'
import { COLUMNS, identifier, namespacePath, ok, tablePath } from '../support/client.ts'
import { adopt, loads, outside, recordAt, release } from '../support/identity.ts'
import { useLab } from '../support/lab.ts'
import { archive } from '../support/retention.ts'
import { NESTED, renamed, renamedById, toSchema } from '../support/schema.ts'
import { guardedNamespace, hiddenIn, maskedIn, patch, tagRulesOn, WAYS_TO_TAG } from '../support/tagged.ts'

const lab = useLab()
const behind = () => outside(lab)

describe.each(WAYS_TO_TAG)('a tag from %s', (way, tag) => {
  async function taggedOrders() {
    const ns = await guardedNamespace(lab, 'orders')
    const name = `${ns}.orders`
    await tag(lab, name, 'pii', 'email')
    await ok(lab.etl.load(name))
    return { ns, name, to: `${ns}.sales`, record: await recordAt(lab, name) }
  }

  test('quarantines a table that was renamed, and follows it and its column when it is adopted', async () => {
    const { name, to, record } = await taggedOrders()
    await behind().rename(name, to)
    await behind().renameColumn(to, 'email', 'contact')
    expect(await loads(to, lab.eve, lab.etl)).toEqual(['quarantined', 'quarantined'])
    await ok(adopt(lab, record.id, to))
    expect([await maskedIn(lab, to), await hiddenIn(lab, to)]).toEqual([['contact'], [2]])
    expect(await tagRulesOn(lab, name)).toEqual(['pii on email'])
  })

  test('does not follow a table that is released, and stays on the old name', async () => {
    const { name, to } = await taggedOrders()
    await behind().rename(name, to)
    expect(await loads(to, lab.eve)).toEqual(['quarantined'])
    await ok(release(lab, (await recordAt(lab, to)).id))
    expect([await loads(to, lab.eve), await tagRulesOn(lab, name)]).toEqual([[200], ['pii on email']])
  })

  test('refuses an adoption outside the restriction that selects it', async () => {
    const { name, record } = await taggedOrders()
    const to = `${await lab.namespace()}.orders`
    await behind().rename(name, to)
    expect((await adopt(lab, record.id, to)).error.reason).toBe('restriction_would_escape')
    expect(await loads(to, lab.etl)).toEqual(['quarantined'])
  })

  test('is on a table that replaced its own', async () => {
    const { name } = await taggedOrders()
    await behind().replace(name)
    expect([await maskedIn(lab, name), await tagRulesOn(lab, name)]).toEqual([['email'], ['pii on email']])
  })

  test('follows a column that was renamed, and one that took its name', async () => {
    const { name } = await taggedOrders()
    await behind().renameColumn(name, 'email', 'contact')
    await behind().addColumn(name, 'email')
    expect(await hiddenIn(lab, name)).toEqual([2, 5])
  })

  test('quarantines a copy, and a dropped table that is registered under another name', async () => {
    const { ns, name, to } = await taggedOrders()
    const location = await behind().metadataOf(name)
    await behind().register(`${ns}.copy`, location)
    expect(await loads(`${ns}.copy`, lab.eve)).toEqual(['quarantined'])
    await ok(lab.direct.drop(`${ns}.copy`))

    await ok(lab.etl.drop(name))
    await lab.rule({ allow: 'register', namespace: `lake.${ns}`, to: 'user:etl' })
    await lab.etl.post(`${namespacePath(ns)}/register`, {
      name: identifier(to).name,
      'metadata-location': location,
    })
    expect(await loads(to, lab.eve)).toEqual(['quarantined'])
  })

  test('is on a dropped table that is registered again under its name', async () => {
    const { name } = await taggedOrders()
    const location = await behind().metadataOf(name)
    await ok(lab.etl.drop(name))
    await behind().register(name, location)
    expect(await maskedIn(lab, name)).toEqual(['email'])
  })

  test("keeps a dropped table's folder from a table that would be read raw", async () => {
    const {
      name,
      to,
      record: { location },
    } = await taggedOrders()
    await ok(lab.etl.drop(name))
    expect((await lab.etl.create(to, { location })).error.reason).toBe('location_taken')
    expect((await lab.etl.create(name, { location, columns: renamed({ email: 'note' }) })).error.reason).toBe(
      'location_taken',
    )
    await ok(lab.etl.create(name, { location }))
  })

  test('follows a forced adoption, and waits there for a column that the new table lacks', async () => {
    const { name, to, record } = await taggedOrders()
    await ok(lab.direct.drop(name))
    await ok(lab.direct.create(to, { columns: renamed({ email: null }) }))
    await ok(adopt(lab, record.id, to, { force: true }))
    await behind().addColumn(to, 'email')
    expect(await maskedIn(lab, to)).toEqual(['email'])
  })

  if (way === 'a PATCH') {
    test('is restored to a table under another name, by the names of its columns', async () => {
      const { name, to, record } = await taggedOrders()
      await ok(lab.etl.drop(name))
      await ok(lab.etl.create(to, { columns: renamed({ email: 'region', region: 'email' }) }))
      await ok(lab.admin.api('POST', `/tables/${record.id}/restore`, { to: `lake.${to}` }))
      expect(await hiddenIn(lab, to)).toEqual([3])
    })
  }
})

describe.each(WAYS_TO_TAG)('a tag from %s that no restriction selects yet', (way, tag) => {
  const isRule = way === 'a rule'

  test('quarantines a table that is renamed to where one does', async () => {
    const [name, to] = [`${await lab.namespace('orders')}.orders`, `${await guardedNamespace(lab)}.orders`]
    await tag(lab, name, 'pii', 'email')
    const { id } = await recordAt(lab, name)
    await behind().rename(name, to)
    expect(await loads(to, lab.eve)).toEqual(['quarantined'])
    await ok(adopt(lab, id, to))
    expect(await maskedIn(lab, to)).toEqual(['email'])
  })

  async function restrictedAfterItsDrop() {
    const ns = await lab.namespace('orders')
    const name = `${ns}.orders`
    await tag(lab, name, 'secret')
    const [record, file] = [await recordAt(lab, name), await behind().metadataOf(name)]
    await ok(lab.etl.drop(name))
    const common = { namespace: `lake.${ns}`, to: 'user:eve' }
    await lab.rule({ ...common, allow: 'all' })
    await lab.rule({ ...common, filter: "region = 'eu'", tableTags: 'secret' })
    return { name, record, file }
  }

  test('guards a dropped table that is registered again under its name', async () => {
    const { name, record, file } = await restrictedAfterItsDrop()
    await behind().register(name, file)
    expect(await loads(name, lab.eve)).toEqual([isRule ? 'restricted_table' : 'quarantined'])
    await ok(adopt(lab, record.id, name))
    expect(await loads(name, lab.eve, lab.etl)).toEqual(['restricted_table', 200])
  })

  test("guards a dropped table's files from a new table of its name", async () => {
    const { name, record } = await restrictedAfterItsDrop()
    await lab.eve.create(name, { location: record.location })
    expect(await loads(name, lab.eve)).toEqual([isRule ? 'restricted_table' : 404])
  })
})

describe('dropped tables that had one name, folder and list of columns', () => {
  const asBinary = COLUMNS.map((each) => (each.name === 'email' ? { ...each, type: 'binary' } : each))
  test.each([
    ['a field', renamedById({ 7: 'road' }), NESTED, undefined],
    ['a type', asBinary, undefined, undefined],
    ['a tag', undefined, undefined, { columnTags: { email: ['pii'] } }],
  ])('do not stand for each other in the archive if they differ by %s', async (_, open, guarded, labels) => {
    const ns = await lab.namespace()
    const name = `${ns}.orders`
    await ok(lab.etl.create(name, { columns: open }))
    const { location } = await recordAt(lab, name)
    await ok(lab.etl.drop(name))
    await ok(lab.etl.create(name, { location, columns: guarded }))
    if (labels) await ok(patch(lab, name, labels))
    await ok(lab.etl.drop(name))
    expect(await archive(lab, ns)).toEqual([])
    await ok(lab.etl.create(name, { location, columns: open }))
    expect(await archive(lab, ns)).toHaveLength(2)
  })
})

test("a view's tag stays with its column when it is adopted with the columns in another order", async () => {
  const ns = await guardedNamespace(lab)
  const [from, to] = [`${ns}.a`, `${ns}.b`]
  const { metadata } = (await ok(lab.etl.createView(from))).body
  await ok(patch(lab, from, { columnTags: { email: ['pii'] } }, 'view'))
  const { id } = await recordAt(lab, from)
  await behind().rename(from, to, 'view')
  const version = { ...metadata.versions[0], 'version-id': 2, 'schema-id': -1, 'timestamp-ms': Date.now() }
  const updates = [
    toSchema(renamed({ email: 'region', region: 'email' }))[0],
    { action: 'add-view-version', 'view-version': version },
    { action: 'set-current-view-version', 'view-version-id': -1 },
  ]
  await ok(lab.direct.post(tablePath(to, 'view'), { requirements: [], updates }))
  await ok(adopt(lab, id, to))
  const { body } = await ok(lab.admin.api('POST', '/explain', { user: 'eve', table: `lake.${to}` }))
  expect(body.masks.map(({ column }) => column)).toEqual(['email'])
})

describe('a path in a pattern', () => {
  async function nestedOrders() {
    const ns = await guardedNamespace(lab)
    const name = `${ns}.orders`
    const mask = { mask: 'hash', columns: 'customer.address.street', to: 'user:eve' }
    await lab.rule({ ...mask, namespace: `lake.${ns}` })
    await ok(lab.etl.create(name, { columns: NESTED }))
    return { name, mask, record: await recordAt(lab, name) }
  }

  test("quarantines a table whose field's parent was renamed, until the new path has a rule", async () => {
    const { name, mask, record } = await nestedOrders()
    await ok(lab.direct.commit(name, toSchema(renamedById({ 6: 'home' }))))
    expect(await loads(name, lab.etl)).toEqual(['quarantined'])
    expect((await adopt(lab, record.id, name)).error.reason).toBe('restriction_would_escape')
    await lab.rule({ ...mask, table: `lake.${name}`, columns: 'customer.home.street' })
    await ok(adopt(lab, record.id, name))
    expect(await hiddenIn(lab, name)).toEqual([7])
  })

  test("keeps a dropped table's folder from a table whose column lacks the field", async () => {
    const {
      name,
      record: { location },
    } = await nestedOrders()
    await ok(lab.etl.drop(name))
    expect((await lab.etl.create(name, { location, columns: renamedById({ 7: 'road' }) })).error.reason).toBe(
      'location_taken',
    )
    await ok(lab.etl.create(name, { location, columns: NESTED }))
  })
})

describe('a record from before former fields and types were kept', () => {
  /** Its table had `customer.address.road`, and `id` as an int. */
  async function oldRecord(...rules) {
    const ns = await guardedNamespace(lab)
    const name = `${ns}.orders`
    await ok(
      lab.direct.create(name, { columns: renamedById({ 7: 'road' }).with(0, { ...NESTED[0], type: 'int' }) }),
    )
    await ok(lab.direct.commit(name, toSchema(NESTED)))
    await ok(lab.etl.load(name))
    for (const rule of rules)
      await lab.rule({
        ...rule,
        ...(rule.table ? { table: `lake.${name}` } : { namespace: `lake.${ns}` }),
        to: 'user:eve',
      })
    const { id } = await recordAt(lab, name)
    await lab.context.ledger.write({ actor: 'test', trigger: 'api' }, (draft) =>
      draft.putTable({ ...draft.table(id), formerFields: [], formerTypes: [] }),
    )
    return { ns, name, id }
  }

  test.each([
    ['a column', { mask: 'hash', columns: 'id' }, [1]],
    ['a path in a pattern', { mask: 'hash', columns: '*.street' }, [7]],
    ['a path on its name', { mask: 'hash', table: true, columns: 'customer.address.street' }, [7]],
  ])(
    'learns them at its first load, with no quarantine or new rule, under a mask of %s',
    async (_, mask, hidden) => {
      const { ns, name, id } = await oldRecord(mask)
      const { rules } = await lab.policy()
      expect(await loads(name, lab.etl, lab.eve)).toEqual([200, 'restricted_table'])
      expect([await hiddenIn(lab, name), (await lab.policy()).rules, await lab.changesIn(ns)]).toEqual([
        hidden,
        rules,
        [],
      ])
      expect(lab.context.ledger.snapshot.tables.get(id)).toMatchObject({
        formerFields: [{ id: 7, name: 'customer.address.road' }],
        formerTypes: [{ id: 1, type: 'int' }],
      })
    },
  )

  test('is not quarantined under a new name that the same pattern covers', async () => {
    const { name } = await oldRecord({ mask: 'hash', columns: '*.street' })
    await behind().rename(name, `${name}2`)
    expect(await hiddenIn(lab, `${name}2`)).toEqual([7])
  })
})

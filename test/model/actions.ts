// What can happen to the tables and views. Each action chooses its arguments from the model, and gives undefined if it
// cannot apply. `run` takes the replica to go through.
import { COLUMNS, ok, tablePath } from '../support/client.ts'
import { adopt, recordAt } from '../support/identity.ts'
import { unique } from '../support/lab.ts'
import { currentFields, look } from './catalog.ts'

const TEXT_COLUMNS = ['email', 'region', 'contact', 'area']
const isText = ({ type }) => type === 'string'

const withTable = (choose) => (world) => {
  const table = world.random.pick(world.model.present)
  return table && choose(world, table)
}
const freeName = ({ random, names, model }) => random.pick(names.filter((name) => !model.at(name)))

const rename = ({ kind, name: from }, to) => ({
  label: `rename ${kind} ${from} to ${to}`,
  isRename: true,
  run: ({ etl }) => etl.rename(from, to, { kind }),
  from,
  to,
  arrivesAt: to,
})
const create = (name, kind = 'table') => ({
  label: `create ${kind} ${name}`,
  run: ({ etl }) => (kind === 'view' ? etl.createView(name) : etl.create(name, { columns: COLUMNS })),
  arrivesAt: name,
})
const drop = ({ kind, name }) => ({ label: `drop ${kind} ${name}`, run: ({ etl }) => etl.drop(name, kind) })

/** A view's columns change when it is replaced by a new version. */
function schemaUpdates(metadata, schema) {
  if (!metadata.versions)
    return [
      { action: 'add-schema', schema },
      { action: 'set-current-schema', 'schema-id': -1 },
    ]
  const id = metadata['current-version-id'] + 1
  const version = {
    ...metadata.versions[0],
    'version-id': id,
    'timestamp-ms': Date.now(),
    'schema-id': -1,
    representations: [{ type: 'sql', sql: `select ${id}`, dialect: 'trino' }],
  }
  // The catalog does not count a schema that the view once had as the last one added.
  const fields = schema.fields.map((field) => ({ ...field, doc: `as of version ${id}` }))
  return [
    { action: 'add-schema', schema: { ...schema, fields } },
    { action: 'add-view-version', 'view-version': version },
    { action: 'set-current-view-version', 'view-version-id': -1 },
  ]
}

function alter({ kind, name }, label, edit) {
  return {
    label: `${label} in ${kind} ${name}`,
    async run({ etl }, { direct }) {
      const { metadata } = (await direct.load(name, kind)).body
      const fields = currentFields(metadata)
      const lastId = metadata['last-column-id'] ?? Math.max(...fields.map(({ id }) => id))
      const updates = schemaUpdates(metadata, { type: 'struct', fields: edit(fields, lastId + 1) })
      return etl.post(tablePath(name, kind), { requirements: [], updates })
    },
  }
}

/** If `to` is in use, the two columns change names. */
function renameColumn(table, from, to) {
  const names = { [from]: to, [to]: from }
  const edit = (fields) => fields.map((field) => ({ ...field, name: names[field.name] ?? field.name }))
  return { ...alter(table, `rename column ${from} to ${to}`, edit), isRename: true }
}

function restrict(table, kind, column, mask = 'hash') {
  const spec = {
    deny: { deny: 'select', to: 'user:carl' },
    mask: { mask, columns: column?.name, to: 'user:eve' },
    filter: { filter: `${column?.name} = 'eu'`, to: 'user:eve' },
  }[kind]
  return {
    label: `${kind} on ${table.name}${kind === 'deny' ? '' : ` column ${column.name}`}`,
    async run({ admin }, { direct }) {
      const [id, { name, uuid }] = [unique(kind), table]
      const response = await admin.api('POST', '/rules', { id, table: `lake.${name}`, ...spec })
      if (response.status !== 201) return response
      // During another change, the table or its column may have left the name already.
      const found = await look(direct, name, table.kind)
      const field = kind === 'deny' ? undefined : found?.fields.find((each) => each.name === column.name)?.id
      if (found?.uuid === uuid && (kind === 'deny' || field)) table.restrictions.push({ id, kind, field })
      return response
    },
  }
}

function grant(table) {
  return {
    label: `allow on ${table.name}`,
    async run({ admin, ada }, { model }) {
      for (const covered of model.inAnyCaseAt(table.name)) covered.wasGranted = true
      const response = await admin.api('POST', '/rules', {
        allow: 'select',
        table: `lake.${table.name}`,
        to: 'user:ada',
      })
      table.mustRead ||= (await look(ada, table.name, table.kind))?.uuid === table.uuid
      return response
    },
  }
}

function lift(restriction) {
  return {
    label: `lift ${restriction.id}`,
    async run({ admin }, { model }) {
      model.lift(restriction)
      const { rules } = (await ok(admin.api('GET', '/policy'))).body
      const lineage = rules.filter((rule) => (rule.copiedFrom ?? rule.id) === restriction.id)
      for (const { id } of lineage) await admin.api('DELETE', `/rules/${encodeURIComponent(id)}`)
      return { status: 204 }
    },
  }
}

/** The same change, by someone with their own route to the catalog. */
const behindProxy = (action) =>
  action && {
    label: `behind the proxy, ${action.label}`,
    isBehindProxy: true,
    async run(replica, world) {
      const table = world.model.at(action.from)
      if (table) table.formerRecord ??= (await recordAt(replica, table.name))?.id
      return action.run({ etl: world.direct }, world)
    },
  }

function adoption(table) {
  const { formerRecord, name } = table
  table.formerRecord = undefined
  return { label: `adopt ${name}`, run: (replica) => adopt(replica, formerRecord, name) }
}

const anyRename = withTable((world, table) =>
  rename(table, freeName(world) ?? world.random.pick(world.names)),
)
const anyCreate = (world) =>
  freeName(world) && create(freeName(world), world.random.pick(['table', 'table', 'view']))
const anyDrop = withTable((_, table) => drop(table))
const anyColumnChange = withTable(({ random }, table) => {
  const [from, to] = [random.pick(table.fields.filter(isText))?.name, random.pick(TEXT_COLUMNS)]
  const choice = random.below(5)
  if (from && choice === 0)
    return alter(table, `drop column ${from}`, (fields) => fields.filter(({ name }) => name !== from))
  if (from && choice > 1) return from === to ? undefined : renameColumn(table, from, to)
  if (table.fields.some(({ name }) => name === to)) return undefined
  return alter(table, `add column ${to}`, (fields, id) => [
    ...fields,
    { id, name: to, type: 'string', required: false },
  ])
})
const anySwap = withTable((world, table) => {
  const [other, spare] = [world.random.pick(world.model.present), freeName(world)]
  return spare && other !== table
    ? [rename(table, spare), rename(other, table.name), rename({ ...table, name: spare }, other.name)]
    : undefined
})
export const anyRestriction = withTable(({ random }, table) => {
  const column = random.pick(table.fields.filter(isText))
  return restrict(
    table,
    column ? random.pick(['deny', 'mask', 'filter']) : 'deny',
    column,
    random.pick(['hash', 'hash', 'nullify']),
  )
})
const anyLift = withTable(({ random }, { restrictions }) => {
  const restriction = random.pick(restrictions.filter(({ id }) => id !== 'vault'))
  return restriction && lift(restriction)
})

export const ACTIONS = { rename, create, drop, renameColumn, restrict, grant }

/** Repeats make an action likelier. Most of these take a hold, and so can be interrupted. */
export const HELD = [
  anyRename,
  anyRename,
  anyRename,
  anySwap,
  anyColumnChange,
  anyColumnChange,
  anyCreate,
  anyCreate,
  anyDrop,
]

export const OTHERS = [
  anyRestriction,
  anyRestriction,
  anyLift,
  withTable((_, table) => grant(table)),
  (world) =>
    behindProxy(world.random.pick([anyRename, anyRename, anyColumnChange, anyCreate, anyDrop])(world)),
  withTable((_, table) => table.formerRecord && adoption(table)),
]

/** What another replica may be asked while a change is paused. */
export const RIVALS = [anyRename, anyCreate, anyDrop, anyRestriction, anyRestriction]

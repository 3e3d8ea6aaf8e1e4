// What can happen to the tables and views. Each action chooses its arguments from the model, and gives undefined if it
// cannot apply. `run` takes the replica to go through.
import { COLUMNS, tablePath } from '../support/client.ts'
import { adopt, recordAt } from '../support/identity.ts'
import { column, renamedById, struct } from '../support/schema.ts'
import { currentFields, withNested } from './catalog.ts'
import { grant, lift, restrict } from './rule-actions.ts'

const TEXT_COLUMNS = ['email', 'region', 'contact', 'area']
const FIELDS = ['street', 'city', 'road']
const TABLE_COLUMNS = [...COLUMNS, column(5, 'home', struct(column(6, 'street'), column(7, 'city')))]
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
  run: ({ etl }) => (kind === 'view' ? etl.createView(name) : etl.create(name, { columns: TABLE_COLUMNS })),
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

/** Gives the struct, or a field in it, a new name. If `to` is in use, the two fields change names. */
function renameNested(table, id, to) {
  const edit = (fields) => {
    const inside = fields.flatMap(({ type }) => type.fields ?? [])
    const other = inside.find(({ name }) => name === to)
    return renamedById(
      { ...(other && { [other.id]: inside.find((each) => each.id === id).name }), [id]: to },
      fields,
    )
  }
  return { ...alter(table, `rename field ${id} to ${to}`, edit), isRename: true }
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
const anyFieldChange = withTable(({ random }, table) => {
  const field = random.pick(withNested(table.fields).filter(({ root, type }) => root || type.fields))
  return field && renameNested(table, field.id, random.pick(field.root ? FIELDS : ['home', 'house', 'flat']))
})
const anySwap = withTable((world, table) => {
  const [other, spare] = [world.random.pick(world.model.present), freeName(world)]
  return spare && other !== table
    ? [rename(table, spare), rename(other, table.name), rename({ ...table, name: spare }, other.name)]
    : undefined
})
export const anyRestriction = withTable(({ random }, table) => {
  const field = random.pick(withNested(table.fields).filter(isText))
  const kind = field ? random.pick(['deny', 'mask', 'mask', 'filter']) : 'deny'
  const ways = {
    deny: ['rule', 'tag', 'patch'],
    mask: ['rule', 'nullify', 'tag', 'tag by type', 'patch', 'patch'],
    filter: ['rule', 'attribute'],
  }
  return restrict(table, kind, field, random.pick(ways[kind]))
})
const anyLift = withTable(({ random }, { restrictions }) => {
  const restriction = random.pick(restrictions.filter(({ id }) => id !== 'vault'))
  return restriction && lift(restriction)
})

export const ACTIONS = { rename, create, drop, renameColumn, renameNested, restrict, grant }

/** Repeats make an action likelier. Most of these take a hold, and so can be interrupted. */
export const HELD = [
  anyRename,
  anyRename,
  anyRename,
  anySwap,
  anyColumnChange,
  anyColumnChange,
  anyFieldChange,
  anyFieldChange,
  anyCreate,
  anyCreate,
  anyDrop,
]

export const OTHERS = [
  anyRestriction,
  anyRestriction,
  anyLift,
  withTable(({ random }, table) => grant(table, random.pick([undefined, 'future', 'past']))),
  (world) =>
    behindProxy(
      world.random.pick([anyRename, anyRename, anyColumnChange, anyFieldChange, anyCreate, anyDrop])(world),
    ),
  withTable((_, table) => table.formerRecord && adoption(table)),
]

/** What another replica may be asked while a change is paused. */
export const RIVALS = [anyRename, anyCreate, anyDrop, anyRestriction, anyRestriction]

// Seeded random tables. Each step is taken by Iceberg's library and by a naive model, which keeps every row in memory.
// A nested type is `{kind, fields}`, where a list's one field is `element` and a map's is `value`. Keys are strings.
import { floatText } from './filtered-formats.ts'
import { VALUES } from './random-reads.ts'

const PROMOTIONS = { int: 'long', float: 'double', 'decimal(9, 2)': 'decimal(20, 2)' }
const TRANSFORMS = {
  identity: /./,
  'bucket[3]': /^(int|long|decimal|string|uuid|date|time|binary)/,
  'truncate[2]': /^(int|long|decimal|string)/,
  year: /^(date|timestamp)/,
  month: /^(date|timestamp)/,
  day: /^timestamp/,
  hour: /^timestamp/,
}

export const isPrimitive = ({ type }) => typeof type === 'string'
export const isRepeated = ({ steps }) => steps.includes('element') || steps.includes('value')

/** Every field at every depth, with the `steps` that lead to it and its dotted `name`. */
export const allFields = (parent, above = []) =>
  parent.fields.flatMap((field) => {
    const steps = [...above, field.name]
    const own = { name: steps.join('.'), steps, type: field.type, field, parent }
    return [own, ...(isPrimitive(field) ? [] : allFields(field.type, steps))]
  })

/** A copy of `value` in which `change` has replaced whatever lies at `steps`. */
export function changeAt(value, [step, ...rest], change) {
  if (step === undefined) return change(value)
  if (value === null) return null
  const inner = (each) => changeAt(each, rest, change)
  if (step === 'element') return value.map(inner)
  if (step === 'value') return value.map(([key, each]) => [key, inner(each)])
  return { ...value, [step]: inner(value[step]) }
}

export const valueAt = (row, steps) => steps.reduce((value, step) => value?.[step] ?? null, row)

function icebergType(type, nextId) {
  if (typeof type === 'string') return type
  const fields = type.fields.map(({ name, type: inner, required = false }) => ({
    id: nextId(),
    name,
    required,
    type: icebergType(inner, nextId),
  }))
  if (type.kind === 'struct') return { type: 'struct', fields }
  const [{ name, id, type: inner }] = fields
  const key = type.kind === 'map' && { key: 'string', 'key-id': nextId() }
  return { type: type.kind, ...key, [name]: inner, [`${name}-id`]: id, [`${name}-required`]: false }
}

/** A value as the writer takes it. */
function written(value, type) {
  if (value === null) return null
  if (typeof type === 'string') return type === 'int' || type === 'boolean' ? JSON.parse(value) : value
  const inner = (each) => written(each, type.fields[0].type)
  if (type.kind === 'list') return value.map(inner)
  if (type.kind === 'map') return value.map(([key, each]) => [key, inner(each)])
  return Object.fromEntries(type.fields.map((field) => [field.name, written(value[field.name], field.type)]))
}

export class RandomTable {
  /** Each row ever written: its `values` under the present schema, and where it lies. */
  stored = []
  live = []
  /** The rows of each snapshot, by its id. */
  snapshots = new Map()
  partitions = []
  everPartitioned = new Set()
  droppedNames = []
  history = []
  count = 0

  constructor(writer, name, random) {
    Object.assign(this, { writer, name, random })
  }

  async build() {
    const { below, pick } = this.random
    const columns = Array.from({ length: 5 + below(5) }, () => this.newField(2))
    // Masks that read another column read `note`.
    const fixed = [
      { name: 'id', type: 'long', required: true },
      { name: 'note', type: 'string' },
    ]
    this.schema = { kind: 'struct', fields: [...fixed, ...columns] }
    this.format = pick([1, 2, 2, 3, 3])
    for (let left = below(3); left > 0; left--) this.addPartition()
    const { fields } = icebergType(this.schema, this.nextId)
    await this.take('create', { fields, format: this.format, partitionBy: this.partitions })
    await this.append()
    const steps = [this.append, this.deleteRows, this.deleteEqual, this.add, this.rename, this.promote]
    const rarer = [this.drop, this.repartition, this.upgrade]
    for (let left = 6 + below(8); left > 0; left--) await pick([...steps, ...steps, ...rarer]).call(this)
    return this
  }

  rowsAt = (snapshot) => this.snapshots.get(snapshot).map(({ values }) => values)
  nextId = () => ++this.count

  take(step, ...args) {
    this.history.push(`${step} ${JSON.stringify(args)}`)
    return this.writer[step](this.name, ...args)
  }

  newField(depth) {
    const { below, pick, some } = this.random
    const name = `f${this.nextId()}`
    const kind = depth > 0 && below(4) === 0 && pick(['struct', 'struct', 'list', 'map'])
    if (!kind)
      return {
        name,
        type: pick([...Object.keys(VALUES), 'string', 'string', 'int']),
        required: below(6) === 0,
      }
    if (kind === 'struct') return { name, type: { kind, fields: some(3, () => this.newField(depth - 1)) } }
    const struct = () => ({ kind: 'struct', fields: some(2, () => this.newField(depth - 1)) })
    const type = below(2) === 0 ? struct() : this.newField(depth - 1).type
    return { name, type: { kind, fields: [{ name: kind === 'list' ? 'element' : 'value', type }] } }
  }

  newValue({ type, required }) {
    const { below, pick } = this.random
    if (!required && below(5) === 0) return null
    if (typeof type === 'string') return pick(VALUES[type])
    if (type.kind === 'struct')
      return Object.fromEntries(type.fields.map((each) => [each.name, this.newValue(each)]))
    const items = Array.from({ length: below(3) }, () => this.newValue(type.fields[0]))
    return type.kind === 'list' ? items : items.map((each, index) => [`k${index}`, each])
  }

  /** One of the fields that pass the test, or nothing. `id` and `note` stay as they are. */
  someField(test) {
    const fields = allFields(this.schema).filter((each) => !['id', 'note'].includes(each.name) && test(each))
    return fields.length > 0 ? this.random.pick(fields) : undefined
  }

  changeRows(steps, change) {
    for (const row of this.stored) row.values = changeAt(row.values, steps, change)
  }

  async append() {
    const { below, some } = this.random
    const rows = some(12, () => ({
      ...this.newValue({ type: this.schema, required: true }),
      id: `${this.nextId()}`,
    }))
    const identities = this.partitions.filter(
      ({ transform, column }) => transform === 'identity' && !column.includes('.'),
    )
    const options = {
      withoutIds: below(5) === 0,
      omit: below(2) === 0 ? identities.map(({ column }) => column) : [],
    }
    this.hasMapping ||= options.withoutIds
    const { snapshot, files } = await this.take(
      'append',
      rows.map((row) => written(row, this.schema)),
      options,
    )
    const added = files.flatMap(({ path, partition, rows: indexes }) =>
      indexes.map((index, position) => ({ values: rows[index], path, partition, position })),
    )
    this.stored.push(...added)
    this.commit(snapshot, [...this.live, ...added])
  }

  commit(snapshot, live) {
    this.live = live
    this.snapshots.set(snapshot, live)
  }

  async deleteRows() {
    const doomed = this.live.filter(() => this.random.below(4) === 0)
    if (this.format === 1 || doomed.length === 0) return
    const positions = {}
    for (const { path, position } of doomed) positions[path] = [...(positions[path] ?? []), position]
    const { snapshot } = await (this.format === 3
      ? this.take('deleteByVector', positions)
      : this.take('deletePositions', positions))
    this.commit(
      snapshot,
      this.live.filter((row) => !doomed.includes(row)),
    )
  }

  async deleteEqual() {
    const { below, pick, some } = this.random
    const isKey = (field) => isPrimitive(field) && !isRepeated(field) && !/float|double/.test(field.type)
    const chosen = some(2, () => (below(4) > 0 && this.someField(isKey)) || allFields(this.schema)[0])
    const keys = [...new Map(chosen.map((key) => [key.name, key])).values()]
    if (this.format === 1) return
    const rows = some(2, () => pick(this.stored).values)
    const { snapshot, files } = await this.take(
      'deleteEqual',
      keys.map(({ name }) => name),
      rows.map((row) => written(row, this.schema)),
    )
    const isEqual = (a, b) => keys.every(({ steps }) => valueAt(a, steps) === valueAt(b, steps))
    const isDeleted = (row) =>
      files
        .filter(({ partition }) => partition === '' || partition === row.partition)
        .some((file) => file.rows.some((index) => isEqual(rows[index], row.values)))
    this.commit(
      snapshot,
      this.live.filter((row) => !isDeleted(row)),
    )
  }

  async add() {
    const { below, pick } = this.random
    const parent = below(2) === 0 ? this.someField(({ type }) => type.kind === 'struct') : undefined
    const field = this.newField(1)
    // A name mapping would give the old files' values to the new column.
    if (!parent && !this.hasMapping) field.name = this.droppedNames.pop() ?? field.name
    const hasDefault = this.format === 3 && isPrimitive(field) && below(4) > 0
    const initial = hasDefault ? pick(VALUES[field.type].filter((value) => value !== 'NaN')) : null
    field.required &&= hasDefault
    await this.take('alter', {
      add: field.name,
      parent: parent?.name,
      type: icebergType(field.type, this.nextId),
      required: field.required,
      default: written(initial, field.type),
    })
    ;(parent?.type ?? this.schema).fields.push(field)
    this.changeRows(parent?.steps ?? [], (struct) => struct && { ...struct, [field.name]: initial })
  }

  async rename() {
    const { name, steps, field } = this.someField(({ parent }) => parent.kind === 'struct')
    const [from, to] = [field.name, `r${this.nextId()}`]
    await this.take('alter', { rename: name, to })
    Object.assign(field, { name: to, isRenamed: true })
    const renamed = ({ [from]: value, ...others }) => ({ ...others, [to]: value })
    this.changeRows(steps.slice(0, -1), (struct) => struct && renamed(struct))
    const path = [...steps.slice(0, -1), to].join('.')
    this.partitions = this.partitions.map((each) => ({
      ...each,
      column: each.column.replace(new RegExp(`^${name}\\b`), path),
    }))
  }

  async promote() {
    const { name, steps, field, type } =
      this.someField((each) => isPrimitive(each) && each.type in PROMOTIONS) ?? {}
    if (!field) return
    await this.take('alter', { promote: name, to: PROMOTIONS[type] })
    field.type = PROMOTIONS[type]
    if (type === 'float') this.changeRows(steps, (value) => value && floatText(Math.fround(value), 'double'))
  }

  async drop() {
    const isFree = ({ field }) =>
      allFields({ fields: [field] }).every((each) => !this.everPartitioned.has(each.field))
    const { name, steps, field, parent } =
      this.someField((each) => each.parent.fields.length > 1 && isFree(each)) ?? {}
    if (!field) return
    await this.take('alter', { drop: name })
    parent.fields.splice(parent.fields.indexOf(field), 1)
    // A renamed column's name would bring its former names' rules to a new column that takes it.
    if (parent === this.schema && !field.isRenamed) this.droppedNames.push(name)
    const without = ({ [field.name]: _dropped, ...others }) => others
    this.changeRows(steps.slice(0, -1), (struct) => struct && without(struct))
  }

  addPartition() {
    const source = this.someField(
      (each) => isPrimitive(each) && !isRepeated(each) && !this.everPartitioned.has(each.field),
    )
    if (!source) return []
    const fitting = Object.keys(TRANSFORMS).filter((transform) => TRANSFORMS[transform].test(source.type))
    this.everPartitioned.add(source.field)
    this.partitions.push({ column: source.name, transform: this.random.pick([...fitting, 'identity']) })
    return this.partitions.slice(-1)
  }

  async repartition() {
    const remove = this.partitions.splice(0, this.partitions.length > 1 ? 1 : this.random.below(2))
    await this.take('repartition', { remove, add: this.random.below(3) > 0 ? this.addPartition() : [] })
  }

  async upgrade() {
    if (this.format < 3) await this.take('setProperties', { 'format-version': `${++this.format}` })
  }
}

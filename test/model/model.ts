// What the promises require, stated about tables and knowing nothing of how rules are carried. The catalog
// says where each table is; the model says who must not, and who must, be able to read it. A view counts as a table.
import { withNested } from './catalog.ts'

/** `carl` is denied everything in the vault by a pattern, which no rename can copy. */
const VAULT = { id: 'vault', kind: 'deny' }

/** Rules ignore case, though the catalog does not. */
const fold = (name) => name.toLowerCase()

export class Model {
  /** By uuid: `kind`, `name` (undefined once dropped), `fields`, `restrictions`, `wasGranted`, `mustRead`, `hasStrayed`. */
  tables = new Map()
  /** The restrictions that a table left on a name in any case, with column names in place of field ids. */
  dormant = new Map()

  constructor(vault) {
    this.vault = vault
  }

  get present() {
    return [...this.tables.values()].filter(({ name }) => name)
  }

  at(name) {
    return this.present.find((table) => table.name === name)
  }

  /** The tables that a rule on this name covers. */
  inAnyCaseAt(name) {
    return this.present.filter((table) => fold(table.name) === fold(name))
  }

  /** `found` lists the catalog's tables as `{uuid, kind, name, fields}`. `isBehindProxy` says how they got there. */
  observe(found, isBehindProxy) {
    for (const table of this.present) {
      const now = found.find(({ uuid }) => uuid === table.uuid)
      const hasChanged =
        now?.name !== table.name || JSON.stringify(now.fields) !== JSON.stringify(table.fields)
      if (hasChanged && isBehindProxy) Object.assign(table, { mustRead: false, hasStrayed: true })
      if (now?.name === table.name) continue
      this.leave(table)
      table.name = undefined
    }
    for (const { uuid, kind, name, fields } of found) {
      const known = this.tables.get(uuid)
      const table = known ?? { uuid, restrictions: [], wasGranted: false, mustRead: false, hasStrayed: false }
      const hasArrived = table.name !== name
      this.tables.set(uuid, Object.assign(table, { kind, name, fields }))
      if (hasArrived && !(known && isBehindProxy)) this.arrive(table)
    }
  }

  /** An admin deletes a restriction with all its copies, or takes its `tag` off everything. */
  lift({ id, kind, tag }) {
    const stays = (each) => each.id !== id && !(tag && each.tag === tag)
    for (const table of this.tables.values()) {
      // Outside the vault, that deny may be what let the table leave.
      const losesCover = kind === 'deny' && !table.name?.startsWith(this.vault)
      table.restrictions = table.restrictions.filter((each) => stays(each) && !(losesCover && each === VAULT))
    }
    for (const [name, left] of this.dormant) this.dormant.set(name, left.filter(stays))
  }

  leave({ name, fields, restrictions, hasStrayed }) {
    const nameOf = (field) => withNested(fields).find((each) => each.id === field)?.name
    const left = restrictions
      .filter((each) => each !== VAULT && !hasStrayed)
      .map(({ id, kind, tag, field }) => ({ id, kind, tag, column: nameOf(field) }))
    this.dormant.set(fold(name), left)
  }

  arrive(table) {
    if (table.name.startsWith(this.vault) && !table.restrictions.includes(VAULT))
      table.restrictions.push(VAULT)
    for (const { id, kind, tag, column } of this.dormant.get(fold(table.name)) ?? []) {
      const { id: field, root } = withNested(table.fields).find(({ name }) => name === column) ?? {}
      const isNew = !table.restrictions.some((each) => each.id === id)
      if (isNew && (kind === 'deny' || field)) table.restrictions.push({ id, kind, tag, field, root })
    }
  }
}

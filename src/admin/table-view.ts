import { z } from 'zod'
import { formatName } from '../policy/names.ts'
import { storedRuleSchema } from '../policy/rule-spec.ts'
import { typeName } from '../policy/table/columns.ts'
import type { Table } from '../policy/table/tables.ts'
import { isUnreconciled, type Match, whyUnreconciled } from '../policy/table/unreconciled.ts'

export const TABLE_STATES = ['active', 'quarantined', 'missing', 'deleted'] as const

const suggestionSchema = z.object({
  action: z.enum(['adopt', 'restore']),
  id: z.string().describe('The table to adopt or restore'),
  name: z.string().describe('The name to adopt it as, or restore it to'),
  match: z.string().describe("The other table's name"),
  by: z.enum(['uuid', 'location', 'columns', 'name']).describe('Adopting by anything but uuid needs force'),
})

export const tableSchema = z.object({
  id: z.string(),
  kind: z.enum(['table', 'view']),
  name: z.string(),
  state: z.enum(TABLE_STATES),
  fingerprint: z.string(),
  location: z.string(),
  owner: z.string().nullable(),
  tags: z.array(z.string()),
  columnTags: z.record(z.string(), z.array(z.string())),
  columns: z.array(z.object({ id: z.int(), name: z.string(), type: z.string(), tags: z.array(z.string()) })),
  note: z.string().nullable().describe('Why it is unreconciled'),
  suggestions: z.array(suggestionSchema),
  missingSince: z.iso.datetime().nullable(),
  deletedAt: z.iso.datetime().nullable(),
  successor: z.string().nullable().describe('The table that a deleted one turned out to be'),
  grants: z.array(storedRuleSchema).describe('The allows that went with a deleted table'),
})

export type TableView = z.output<typeof tableSchema>

/** Without `seesRules`, it shows catalog grants and names no other rule. */
export function viewOfTable(table: Table, matches: readonly Match[], seesRules: boolean): TableView {
  const { id, kind, state, location, owner, tags, tombstone } = table
  const columns = table.columns.map((column) => ({
    id: column.id,
    name: column.name,
    type: typeName(column.type),
    tags: [...(table.columnTags[column.id] ?? [])],
  }))
  const tagged = columns.filter((column) => column.tags.length > 0)
  return {
    id,
    kind,
    name: formatName(table.name),
    state,
    fingerprint: table.uuid,
    location,
    owner,
    tags: [...tags],
    columnTags: Object.fromEntries(tagged.map((column) => [column.name, column.tags])),
    columns,
    note: isUnreconciled(table) ? whyUnreconciled(table, seesRules) : null,
    suggestions: matches.map(({ table: other, name, ...match }) => ({
      ...match,
      name: formatName(name),
      match: formatName(other.name),
    })),
    missingSince: isoTime(table.missingSince),
    deletedAt: isoTime(tombstone?.at ?? null),
    successor: tombstone?.successor ?? null,
    grants: tombstone?.rules.filter((rule) => rule.allow && (seesRules || rule.via === 'catalog')) ?? [],
  }
}

const isoTime = (time: number | null) => (time === null ? null : new Date(time).toISOString())

import { and, desc, eq, gte, inArray, lt, or, type SQL, sql } from 'drizzle-orm'
import type { PgColumn } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import { CHANGE_KINDS, type ChangeKind } from '../policy/change.ts'
import { formatName } from '../policy/names.ts'
import { parseNamespaceName } from '../policy/scope/scope.ts'
import { changes } from '../store/schema/changes.ts'
import { readWatermark } from '../store/watermark.ts'
import { mayUse, type Permission, READERS, splitByAccess } from './access.ts'
import { pageQuery, pageSchema } from './paging.ts'
import { commaSeparated, historyStartSchema, time } from './query-values.ts'
import { done, resource, route } from './route.ts'

const familyOf = (kind: ChangeKind): string => kind.replace(/:.*/, '')
const FAMILIES = [...new Set(CHANGE_KINDS.map(familyOf))]
const CATALOG_FAMILIES = ['table', 'column', 'catalog_grant']

const readersOf = (kind: ChangeKind): Permission[] => [
  CATALOG_FAMILIES.includes(familyOf(kind)) ? 'catalogRead' : 'policyRead',
]

type Row = typeof changes.$inferSelect

const renaming = ({ table, renamedTo }: Row) => `${table}${renamedTo ? ` to ${renamedTo}` : ''}`

/** For the catalog's kinds whose recorded sentence or details can tell of rules. */
const PLAIN_SENTENCES: Partial<Record<ChangeKind, (row: Row) => string>> = {
  'table:rename': (row) => `Renamed ${renaming(row)}.`,
  'table:refuse': (row) =>
    `Refused to ${row.renamedTo ? 'rename' : 'change the columns of'} ${renaming(row)}.`,
  'table:quarantine': ({ table }) => `Quarantined ${table}.`,
  'table:adopt': ({ table, renamedTo }) => `Adopted ${table} as ${renamedTo ?? table}.`,
  'table:release': ({ table }) => `Released ${table}.`,
  'table:restore': ({ table }) => `Restored what a deleted table had to ${table}.`,
  'column:rename': ({ table }) => `Renamed columns in ${table}.`,
}
const PLAIN_DETAILS = ['tableId', 'tombstone', 'columns']

function withoutRules(row: Row): Row {
  const sentence = PLAIN_SENTENCES[row.kind]?.(row)
  if (!sentence) return row
  const kept = Object.entries(row.details ?? {}).filter(([key]) => PLAIN_DETAILS.includes(key))
  return { ...row, sentence, details: row.details && Object.fromEntries(kept) }
}

const word = z.string().regex(/^\P{Cc}+$/u, 'must be text without control characters')

const changeSchema = z.object({
  id: z.int(),
  at: z.iso.datetime(),
  version: z.int(),
  kind: z.enum(CHANGE_KINDS),
  sentence: z.string(),
  actor: z.string(),
  trigger: z.string(),
  table: z.string().nullable(),
  renamedTo: z.string().nullable(),
  ruleId: z.string().nullable(),
  details: z.record(z.string(), z.unknown()).nullable(),
})

const changesPageSchema = pageSchema(changeSchema).extend({
  notChecked: z.array(z.enum(CHANGE_KINDS)).describe('The kinds that the caller may not see'),
  historyStart: historyStartSchema,
})

const changesQuery = pageQuery.extend({
  cursor: z.coerce.number().int().optional(),
  kind: commaSeparated(z.enum([...CHANGE_KINDS, ...FAMILIES]))
    .optional()
    .describe('Kinds, or the part before their colon, with commas between'),
  table: word.optional().describe('An old or new name, or a namespace above one'),
  tableId: word.optional(),
  rule: word.optional(),
  actor: word.optional(),
  trigger: word.optional(),
  since: time.optional(),
  until: time.optional(),
})

export const changeRoutes = resource().openapi(
  route('get', '/changes', {
    summary: 'List changes, newest first',
    openTo: READERS,
    request: { query: changesQuery },
    responses: { 200: done(changesPageSchema) },
  }),
  async ({ env: context, req, json, var: { caller } }) => {
    const query = req.valid('query')
    const { kind: asked, limit } = query
    const kinds = CHANGE_KINDS.filter(
      (kind) => !asked || asked.includes(kind) || asked.includes(familyOf(kind)),
    )
    const { shown, notChecked } = splitByAccess(context, caller, kinds, readersOf)
    const seesRules = mayUse(context, caller, 'policyRead')
    const rows = await context.db
      .select()
      .from(changes)
      .where(and(inArray(changes.kind, shown), ...conditionsOf(query)))
      .orderBy(desc(changes.id))
      .limit(limit + 1)
    return json({
      items: rows
        .slice(0, limit)
        .map((row) => (seesRules ? row : withoutRules(row)))
        .map((row) => ({
          ...row,
          at: row.at.toISOString(),
          details: row.details as Record<string, unknown> | null,
        })),
      next: rows.length > limit ? String(rows[limit - 1]?.id) : null,
      notChecked,
      historyStart: (await readWatermark(context.db))?.at.toISOString() ?? null,
    })
  },
)

function* conditionsOf(query: z.output<typeof changesQuery>): Generator<SQL | undefined> {
  const { cursor, table, tableId, rule, actor, trigger, since, until } = query
  if (cursor !== undefined) yield lt(changes.id, cursor)
  if (table) {
    const name = formatName(parseNamespaceName(table))
    const isWithin = (column: PgColumn) => sql`starts_with(lower(${column}) || '.', lower(${name}) || '.')`
    yield or(isWithin(changes.table), isWithin(changes.renamedTo))
  }
  if (tableId) yield sql`${changes.details} ->> 'tableId' = ${tableId}`
  if (rule) yield eq(changes.ruleId, rule)
  if (actor) yield eq(changes.actor, actor)
  if (trigger) yield eq(changes.trigger, trigger)
  if (since) yield gte(changes.at, since)
  if (until) yield lt(changes.at, until)
}

import { z } from 'zod'
import type { Caller } from '../auth/authenticate.ts'
import type { Context } from '../cluster/context.ts'
import { forbidden } from '../errors.ts'
import type { Delegate } from '../policy/delegation/delegate.ts'
import { scopeOfTable } from '../policy/delegation/within.ts'
import { formatName, isWithin, type Name, sameName } from '../policy/names.ts'
import { parseNamespaceName } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'
import { readsByDay, startOfLast } from '../reads/days.ts'
import { gapsIn, type Period, recordStart } from '../reads/gaps.ts'
import { findReads, type ReadRow, type ReadsQuery } from '../reads/report.ts'
import { delegateUnless, mayUse } from './access.ts'
import { pageQuery, pageSchema } from './paging.ts'
import { time } from './query-values.ts'
import { done, resource, route } from './route.ts'

const readSchema = z.object({
  user: z.string().describe('user:NAME, or anonymous in an observed catalog'),
  engine: z.string().nullable().describe('Null for a direct client'),
  table: z.string().describe('Its name when it was read'),
  columns: z.array(z.string()),
  count: z.int(),
  first: z.iso.datetime(),
  last: z.iso.datetime(),
  tableId: z.uuid().nullable(),
  renamedTo: z.string().nullable().describe('Its present name, if that is another'),
  dropped: z.boolean(),
  uncertainColumns: z
    .array(z.string())
    .describe('Those of columns that Trino names for a mask or a filter, whether or not the query did'),
  asViewOwner: z.boolean().describe('Someone queried a view that runs as this user'),
})

const coverageSchema = z.object({
  recordStart: z.iso.datetime().nullable().describe('Nothing before this time is on record'),
  complete: z.boolean().describe('False if any read of the period, of any table, may be missing'),
  lost: z
    .object({
      reads: z.int().describe('Those that found no room in memory, as in a long outage of the store'),
      replicas: z
        .int()
        .describe(
          'Replicas that were killed or whose batches do not arrive, with reads that they had yet to write',
        ),
      unrecorded: z.boolean().describe('A replica served without recording'),
    })
    .nullable()
    .describe('Null for a delegate, since it is about every table'),
})

const readsPageSchema = pageSchema(readSchema).extend(coverageSchema.shape)

const daysSchema = coverageSchema.extend({
  days: z.array(z.object({ day: z.iso.date(), count: z.int() })).describe('In UTC, up to today'),
})

const daysQuery = z.strictObject({
  tableId: z.guid(),
  days: z.coerce.number().int().min(1).max(366).default(30),
})

export type ReadItem = z.output<typeof readSchema>
export type ReadsPage = z.output<typeof readsPageSchema>

const readsQuery = pageQuery
  .extend({
    cursor: z.guid('must be the next of an earlier page').optional(),
    table: z.string().min(1).optional().describe('A former or present name, or a namespace above one'),
    tableId: z.guid().optional(),
    user: z.string().min(1).optional().describe('A name, with or without user:'),
    since: time.optional(),
    until: time.optional(),
  })
  .refine(({ since, until }) => !since || !until || since < until, {
    path: ['until'],
    message: 'must be after since',
  })

export const readRoutes = resource()
  .openapi(
    route('get', '/reads', {
      summary: 'List who read which columns of which table, by table and user',
      openTo: ['policyRead', 'delegates'],
      request: { query: readsQuery },
      responses: { 200: done(readsPageSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const { table, user, cursor, limit, ...query } = req.valid('query')
      const name = table === undefined ? undefined : parseNamespaceName(table)
      await context.reads.flush()
      const rows = await findReads(context.db, {
        ...query,
        user: user === undefined || /^(user:|anonymous$)/.test(user) ? user : `user:${user}`,
        among: tablesAsked(context, name, delegateUnless(context, caller, 'policyRead')),
        after: cursor,
        limit: limit + 1,
      })
      const coverage = await coverageOf(context, caller, query)
      const delegate = delegateUnless(context, caller, 'policyRead')
      return json({
        items: rows.slice(0, limit).flatMap((row) => itemOf(context, row, delegate) ?? []),
        next: rows.length > limit ? (rows[limit - 1]?.id ?? null) : null,
        ...coverage,
      })
    },
  )
  .openapi(
    route('get', '/reads/days', {
      summary: "Count one table's reads by day",
      openTo: ['policyRead', 'delegates'],
      request: { query: daysQuery },
      responses: { 200: done(daysSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const { tableId, days } = req.valid('query')
      const delegate = delegateUnless(context, caller, 'policyRead')
      const table = context.replica.current().tables.get(tableId)
      if (delegate && !(isLive(table) && delegate.governs(table)))
        throw forbidden(
          `${caller.actor} is not in access.admin or access.policyRead, and does not govern that table.`,
        )
      await context.reads.flush()
      const since = startOfLast(days)
      return json({
        days: await readsByDay(context.db, tableId, since, days),
        ...(await coverageOf(context, caller, { since })),
      })
    },
  )

async function coverageOf(context: Context, caller: Caller, period: Period) {
  const { reads, replicas, unrecorded, last } = await gapsIn(context, period)
  const { isOn } = context.reads
  return {
    recordStart: (await recordStart(context.db))?.toISOString() ?? null,
    complete: last === undefined && isOn,
    lost: mayUse(context, caller, 'policyRead') ? { reads, replicas, unrecorded: unrecorded || !isOn } : null,
  }
}

const isLive = (table: Table | undefined): table is Table => table !== undefined && !table.tombstone

/** A delegate gets tables by their ids alone: another table may have had the name, or have it now. */
function tablesAsked({ replica }: Context, name: Name | undefined, delegate?: Delegate): ReadsQuery['among'] {
  if (!name && !delegate) return undefined
  const tableIds: string[] = []
  for (const table of replica.current().tables.all())
    if (isLive(table) && (!name || isWithin(table.name, name)) && (delegate?.governs(table) ?? true))
      tableIds.push(table.id)
  return { tableIds, name: delegate ? undefined : name }
}

/** Undefined if the table has stopped being the delegate's while the store was read. */
function itemOf({ replica }: Context, row: ReadRow, delegate?: Delegate): ReadItem | undefined {
  const { user, engine, columns, count, first, last, tableId, asViewOwner } = row
  const record = tableId === null ? undefined : replica.current().tables.get(tableId)
  const table = isLive(record) ? record : undefined
  if (delegate && !(table && delegate.governs(table))) return undefined
  const moved = table && !sameName(table.name, row.name) ? table.name : undefined
  const isFromElsewhere = moved && delegate && !delegate.hasInScope(scopeOfTable(row.name))
  return {
    user,
    engine,
    table: formatName(isFromElsewhere ? moved : row.name),
    columns: [...columns],
    count,
    first: first.toISOString(),
    last: last.toISOString(),
    tableId,
    renamedTo: moved && !isFromElsewhere ? formatName(moved) : null,
    dropped: tableId !== null && !table,
    uncertainColumns: [...row.uncertainColumns],
    asViewOwner,
  }
}

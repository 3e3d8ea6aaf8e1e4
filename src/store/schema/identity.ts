import { index, integer, jsonb, pgTable, primaryKey, text, uuid } from 'drizzle-orm/pg-core'
import { z } from 'zod'
import type { Name } from '../../policy/names.ts'
import { instant } from './policy.ts'

export const OUTCOMES = ['done', 'failed', 'fail_safe'] as const

export const reconciliationSchema = z.object({
  outcome: z.enum(OUTCOMES),
  sentence: z.string(),
  listed: z.int(),
  imported: z.int(),
  replaced: z.int(),
  quarantined: z.int(),
  missing: z.int(),
  deleted: z.int(),
  /** Names that could not be read or were being changed, of which nothing was concluded. */
  skipped: z.int(),
})

export type ReconciliationResult = z.output<typeof reconciliationSchema>

/** For each catalog: the run that is under way, if its lease has not ended, and the last that finished. */
export const reconciliations = pgTable('reconciliations', {
  catalog: text('catalog').primaryKey(),
  run: uuid('run').notNull(),
  leaseUntil: instant('lease_until').notNull(),
  startedAt: instant('started_at').notNull(),
  listed: integer('listed').notNull(),
  checked: integer('checked').notNull(),
  finishedAt: instant('finished_at'),
  result: jsonb('result').$type<ReconciliationResult>(),
})

/** The renames that trusted events reported, from which a chain is put together in any order of arrival. */
export const reportedRenames = pgTable(
  'reported_renames',
  {
    catalog: text('catalog').notNull(),
    /** Empty if the event gave none. */
    uuid: text('fingerprint').notNull(),
    fromKey: text('from_key').notNull(),
    toKey: text('to_key').notNull(),
    to: jsonb('to_name').$type<Name>().notNull(),
    at: instant('at').notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.catalog, table.fromKey, table.toKey, table.uuid] }),
    index().on(table.catalog, table.toKey),
    index().on(table.at),
  ],
)

/** The catalogs in each replica's configuration. */
export const servedCatalogs = pgTable('served_catalogs', {
  replica: uuid('replica').primaryKey(),
  catalogs: jsonb('catalogs').$type<readonly string[]>().notNull(),
})

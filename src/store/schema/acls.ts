import { boolean, foreignKey, index, integer, jsonb, pgTable, primaryKey, text } from 'drizzle-orm/pg-core'
import { counter } from './policy.ts'

/** How far each target's queue has followed the version log. Times are milliseconds on the store's clock. */
export const aclTargets = pgTable('acl_targets', {
  name: text('name').primaryKey(),
  root: text('root').notNull(),
  revision: counter('revision').notNull(),
  version: counter('version').notNull(),
  /** Of the settings that decide who gets entries. */
  digest: text('digest').notNull(),
  auditedAt: counter('audited_at').notNull(),
  /** Ids whose entries Holdfast lost track of, under an earlier root or in a folder that went missing. */
  untracked: jsonb('strayed').$type<readonly string[]>().notNull().default([]),
})

/** One folder that Holdfast keeps entries on: what it should have, and the job that takes it there. */
export const aclJobs = pgTable(
  'acl_jobs',
  {
    target: text('target').notNull(),
    /** Below the target's root, which is the empty path. */
    path: text('path').notNull(),
    /** A table's folder, one on the way to tables, or one that no table is in any more. */
    kind: text('kind').$type<'table' | 'parent' | 'retired'>().notNull(),
    tables: jsonb('tables').$type<readonly string[]>().notNull(),
    /** Permissions by `user:ID` or `group:ID`. */
    wanted: jsonb('wanted').$type<Readonly<Record<string, string>>>().notNull(),
    /** Every id that Holdfast may have written here. It is stored before the first write. */
    written: jsonb('written').$type<readonly string[]>().notNull(),
    state: text('state').$type<'queued' | 'running' | 'parked' | 'done'>().notNull(),
    revokes: boolean('revokes').notNull(),
    /** Rises whenever the job is replaced or claimed, which ends the run of whoever had it. */
    generation: integer('turn').notNull(),
    /** When a queued job may start, or a running one is taken from a silent worker. */
    dueAt: counter('due_at').notNull(),
    /** Set while a worker may be writing here, even one whose job has been replaced. */
    worker: text('worker'),
    attempts: integer('attempts').notNull(),
    continuation: text('continuation'),
    processed: integer('processed').notNull(),
    failed: integer('failed').notNull(),
    error: text('error'),
    /** Why entries that the rules would give are withheld. */
    withheld: text('withheld'),
    /** What the last audit found wrong here. */
    drift: text('drift'),
    updatedAt: counter('updated_at').notNull(),
  },
  (table) => [primaryKey({ columns: [table.target, table.path] }), index().on(table.target, table.state)],
)

/** The entries that one id had in a folder before Holdfast wrote any of its own there. */
export interface EarlierEntries {
  /** By `/PATH` below the root: what the access entry and the default entry gave, or null if there was none. */
  readonly paths: Record<string, readonly [access: string | null, inherited: string | null]>
  /** If `whole`, a path that is not listed had what it inherits. Otherwise it is taken to have had nothing. */
  readonly extent: 'reading' | 'whole' | 'part'
}

/** Apart from the jobs, which the planner reads and replaces whole. Most folders have no row. */
export const aclHandMade = pgTable(
  'acl_hand_made',
  {
    target: text('target').notNull(),
    path: text('path').notNull(),
    /** By `user:ID` or `group:ID`. */
    entries: jsonb('entries').$type<Readonly<Record<string, EarlierEntries>>>().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.target, table.path] }),
    foreignKey({
      columns: [table.target, table.path],
      foreignColumns: [aclJobs.target, aclJobs.path],
    }).onDelete('cascade'),
  ],
)

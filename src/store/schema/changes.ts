import { inArray, sql } from 'drizzle-orm'
import { bigserial, index, jsonb, pgTable, text } from 'drizzle-orm/pg-core'
import type { ChangeDetails, ChangeKind } from '../../policy/change.ts'
import { counter, instant } from './policy.ts'

export const changes = pgTable(
  'changes',
  {
    id: bigserial('id', { mode: 'number' }).primaryKey(),
    at: instant('at').notNull(),
    version: counter('version').notNull(),
    kind: text('kind').$type<ChangeKind>().notNull(),
    actor: text('actor').notNull(),
    trigger: text('trigger').notNull(),
    sentence: text('sentence').notNull(),
    table: text('table_name'),
    renamedTo: text('renamed_to'),
    ruleId: text('rule_id'),
    details: jsonb('details').$type<ChangeDetails[ChangeKind]>(),
  },
  (table) => [index().on(table.kind, table.id), index().on(table.ruleId), index().on(table.at)],
)

/** The condition that picks changes of these kinds, and the `details` column as those kinds fill it. */
export const changesOfKind = <Kind extends ChangeKind>(...kinds: Kind[]) => ({
  isOfKind: inArray(changes.kind, kinds),
  details: sql<ChangeDetails[Kind]>`${changes.details}`,
})

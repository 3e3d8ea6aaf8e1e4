import { boolean, jsonb, pgTable, primaryKey, text, uuid } from 'drizzle-orm/pg-core'
import type { Hold } from '../../policy/hold.ts'
import { counter, instant } from './policy.ts'

/** The journal of open holds. A row goes when its hold is finalized, undone or released. */
export const holds = pgTable('holds', {
  id: uuid('id').primaryKey(),
  intent: jsonb('intent').$type<Hold['intent']>().notNull(),
  state: text('state').$type<Hold['state']>().notNull(),
  owner: uuid('owner').notNull(),
  actor: text('actor').notNull(),
  copies: jsonb('copies').$type<Hold['copies']>().notNull(),
  since: counter('since').notNull(),
})

export const replicas = pgTable('replicas', {
  id: uuid('id').primaryKey(),
  revision: counter('revision').notNull(),
  leaseUntil: instant('lease_until').notNull(),
})

/** One process of a `ranger` engine, as far as its polls tell processes apart. */
export const engineInstances = pgTable(
  'engine_instances',
  {
    engine: text('engine').notNull(),
    plugin: text('plugin').notNull(),
    activation: text('activation').notNull(),
    confirmed: counter('confirmed').notNull(),
    served: counter('served'),
    polling: boolean('polling').notNull(),
    liveUntil: instant('live_until').notNull(),
  },
  (table) => [primaryKey({ columns: [table.engine, table.plugin, table.activation] })],
)

export const suspendedEngines = pgTable('suspended_engines', { name: text('name').primaryKey() })

/** Keys that all replicas share, made on first use. */
export const secrets = pgTable('secrets', { name: text('name').primaryKey(), value: text('value').notNull() })

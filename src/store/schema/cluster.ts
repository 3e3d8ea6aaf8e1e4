import { boolean, integer, jsonb, pgTable, primaryKey, text, uuid } from 'drizzle-orm/pg-core'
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

/** An entry in Redis, on which a replica may decide for one lease after each extension. */
export interface Ticket {
  readonly id: string
  /** The Redis that made it. No other can extend or revoke it. */
  readonly server: string
  readonly leaseMs: number
}

export const replicas = pgTable('replicas', {
  id: uuid('id').primaryKey(),
  revision: counter('revision').notNull(),
  /** It decides nothing after this. With a ticket that is the end of the outage, so a release that knows no tickets waits too. */
  leaseUntil: instant('lease_until').notNull(),
  /** From then on it decides only on its ticket. */
  ticketFrom: instant('ticket_from'),
  ticket: jsonb('ticket').$type<Ticket>(),
  renewal: counter('renewal').notNull().default(0),
  /** See `cluster/formats.ts`. */
  format: integer('format').notNull().default(0),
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

import { inArray, sql } from 'drizzle-orm'
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core'
import type { Cause, Change } from '../policy/change.ts'
import type { Hold } from '../policy/hold.ts'
import { formatName } from '../policy/names.ts'
import { describeReason } from '../policy/table/quarantine.ts'
import type { Table } from '../policy/table/tables.ts'
import { inBatches, insertAll, upsertAll } from './bulk.ts'
import type { Delta, PolicyEdit } from './delta.ts'
import { changes } from './schema/changes.ts'
import { holds, suspendedEngines } from './schema/cluster.ts'
import { guards } from './schema/mirrors.ts'
import { head, policyEdits, revisions, roles, rules } from './schema/policy.ts'
import { tables } from './schema/tables.ts'
import { type Database, WRITES_CHANNEL } from './store.ts'

export interface Stamp extends Cause {
  readonly at: Date
}

/** Stores one revision. `tx` has locked the head, and `openBefore` are the holds that it found there. */
export async function writeDelta(
  tx: Database,
  delta: Delta,
  openBefore: readonly Hold[],
  stamp: Stamp,
): Promise<void> {
  const { revision, version, edits } = delta
  await tx.insert(revisions).values({ revision, ...stamp })
  await insertAll(
    tx,
    policyEdits,
    edits.map((edit, position) => ({ ...edit, position })),
  )
  await replay(tx, rules, rules.id, lastOfKind(edits, 'rule'), (id, rule) => ({ id, rule }))
  await replay(tx, roles, roles.name, lastOfKind(edits, 'role'), (name, members) => ({ name, members }))
  await replay(tx, guards, guards.id, lastOfKind(edits, 'guard'), (id, guard) => ({ id, guard }))
  await replay(tx, suspendedEngines, suspendedEngines.name, lastOfKind(edits, 'suspension'), (name) => ({
    name,
  }))
  await upsertAll(tx, tables, tables.id, delta.tables.map(withNote))

  const closed = openBefore
    .filter(({ id }) => !delta.holds.some((hold) => hold.id === id))
    .map(({ id }) => id)
  await inBatches(closed, (ids) => tx.delete(holds).where(inArray(holds.id, ids)))
  await upsertAll(
    tx,
    holds,
    holds.id,
    delta.holds.filter((hold) => !openBefore.includes(hold)),
  )

  await tx
    .update(head)
    .set({ revision, version })
    .returning({ notified: sql`pg_notify(${WRITES_CHANNEL}, '')` })
}

export function writeChanges(
  tx: Database,
  recorded: readonly Change[],
  version: number,
  stamp: Stamp,
): Promise<void> {
  const rows = recorded.map(({ table, renamedTo, ...change }) => ({
    ...change,
    ...stamp,
    version,
    table: table && formatName(table),
    renamedTo: renamedTo && formatName(renamedTo),
  }))
  return insertAll(tx, changes, rows)
}

function withNote(table: Table) {
  const note = table.reason && describeReason(table.reason)
  return { ...table, note, reasonNote: note }
}

type ValueOf<Kind> = Extract<PolicyEdit, { kind: Kind }>['after']

function lastOfKind<Kind extends PolicyEdit['kind']>(edits: readonly PolicyEdit[], kind: Kind) {
  return new Map(
    edits.filter((edit) => edit.kind === kind).map(({ key, after }) => [key, after as ValueOf<Kind>]),
  )
}

async function replay<Into extends PgTable, Value>(
  tx: Database,
  table: Into,
  key: PgColumn,
  values: Map<string, Value | null>,
  rowOf: (key: string, value: Value) => Into['$inferInsert'],
): Promise<void> {
  const deleted = [...values.keys()].filter((name) => values.get(name) === null)
  await inBatches(deleted, (names) => tx.delete(table).where(inArray(key, names)))
  await upsertAll(
    tx,
    table,
    key,
    [...values].flatMap(([name, value]) => (value === null ? [] : [rowOf(name, value)])),
  )
}

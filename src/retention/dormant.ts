// Removes the copies of restrictions that renames have left on names which no table has had since.

import { and, eq, gt, gte, inArray } from 'drizzle-orm'
import { type Context, findUpstream } from '../cluster/context.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import { rethrowBug } from '../errors.ts'
import { formatName, keyOf, type Name, parentOf, tableTarget } from '../policy/names.ts'
import { isUneditedCopy } from '../policy/plan/move.ts'
import { resolve } from '../policy/resolve.ts'
import { effectKey, isCarried, isRestriction, parseRule, type Rule } from '../policy/rule.ts'
import { literalName, parseNamespaceName } from '../policy/scope/scope.ts'
import { byName } from '../policy/table/archive-keys.ts'
import type { Table } from '../policy/table/tables.ts'
import { changeRule, editPolicy } from '../rules/edit.ts'
import { findArchived } from '../store/archive.ts'
import { batchesOf } from '../store/bulk.ts'
import { changes } from '../store/schema/changes.ts'
import { appliedEntries } from '../store/schema/policy.ts'
import type { Database } from '../store/store.ts'
import { listReliably } from '../upstream/absence.ts'
import type { Run } from './run.ts'

const NAMES_PER_WRITE = 100
const CHANGES_PER_READ = 5000

function isCopy(rule: Rule): boolean {
  const name = rule.stored.origin === 'copy' && literalName(rule.scope)
  return Boolean(name && isRestriction(rule) && isCarried(rule) && isUneditedCopy(rule, name))
}

/** The changes since `cutoff` must all be in the store. */
export async function pruneDormant(context: Context, run: Run, cutoff: Date): Promise<void> {
  const { db, ledger } = context
  const used = new UsedNames(cutoff)
  await used.read(db)
  const isDormant = (snapshot: Snapshot, name: Name) =>
    !used.has(name) && snapshot.tables.named(name).length === 0 && !snapshot.holdOn(tableTarget(name))

  for (const names of byNamespace(ledger.snapshot, (name) => isDormant(ledger.snapshot, name))) {
    for (const batch of batchesOf(await unlisted(context, names), NAMES_PER_WRITE)) {
      const find = (snapshot: Snapshot, store: Database) =>
        spareCopies(
          snapshot,
          store,
          batch.filter((name) => isDormant(snapshot, name)),
        )
      let copies = await find(ledger.snapshot, db)
      if (!run.isDry && copies.length > 0) {
        copies = await editPolicy(context, { actor: run.actor, trigger: 'prune' }, async (draft, tx) => {
          await used.read(tx)
          const spare = await find(draft.snapshot, tx)
          for (const { id } of spare) changeRule(context, draft, id, null)
          return spare
        })
      }
      run.count('copies', copies.length)
      await run.betweenBatches()
    }
  }
}

/** The names that a change has been about since a time. A table cannot leave a name without one. */
class UsedNames {
  private readonly keys = new Set<string>()
  private last = 0

  constructor(private readonly since: Date) {}

  has(name: Name): boolean {
    return this.keys.has(keyOf(name))
  }

  /** Goes on from the last read. Writers take turns, so no change appears behind it. */
  async read(db: Database): Promise<void> {
    const { id, at, table, renamedTo } = changes
    for (let isMore = true; isMore; ) {
      const isNew = and(gte(at, this.since), gt(id, this.last))
      const rows = await db
        .select({ id, table, renamedTo })
        .from(changes)
        .where(isNew)
        .orderBy(id)
        .limit(CHANGES_PER_READ)
      for (const name of new Set(rows.flatMap((row) => [row.table, row.renamedTo])))
        if (name) this.keys.add(keyOf(parseNamespaceName(name)))
      this.last = rows.at(-1)?.id ?? this.last
      isMore = rows.length === CHANGES_PER_READ
    }
  }
}

/** The names that have copies, in a list for each namespace. */
function byNamespace({ policy }: Snapshot, counts: (name: Name) => boolean): Name[][] {
  const namespaces = new Map<string, Map<string, Name>>()
  for (const rule of policy.rules.values()) {
    const name = isCopy(rule) && literalName(rule.scope)
    if (!name || !counts(name)) continue
    const namespace = formatName(parentOf(name))
    namespaces.set(namespace, (namespaces.get(namespace) ?? new Map()).set(keyOf(name), name))
  }
  return [...namespaces.values()].map((names) => [...names.values()])
}

/** A table that was made behind the proxy has no record until it is loaded. If the catalog cannot say, all stay. */
async function unlisted(context: Context, names: readonly Name[]): Promise<Name[]> {
  const namespace = parentOf(names[0] ?? [])
  const upstream = findUpstream(context, namespace)
  if (!upstream) return []
  try {
    const tables = await listReliably(upstream, namespace)
    if (!tables) return []
    const listed = new Set(tables.map(({ name }) => keyOf(name)))
    return names.filter((name) => !listed.has(keyOf(name)))
  } catch (err) {
    rethrowBug(err)
    context.log.warn(
      { err, namespace: formatName(namespace) },
      'kept copies in a namespace that could not be listed',
    )
    return []
  }
}

/** The copies on these names that no policy file has, and that no tombstone depends on. */
async function spareCopies(snapshot: Snapshot, db: Database, names: readonly Name[]): Promise<Rule[]> {
  const tombstones = [...snapshot.tables.tombstones]
  for await (const batch of findArchived(db, names.map(byName))) tombstones.push(...batch)
  const dropped = new Map(names.map((name) => [keyOf(name), [] as Table[]]))
  for (const table of tombstones) dropped.get(keyOf(table.name))?.push(table)
  const copies = names.flatMap((name) =>
    resolve(snapshot, name)
      .written.filter(isCopy)
      .filter((copy) => dropped.get(keyOf(name))?.every((table) => canDoWithout(table, copy))),
  )
  const { kind, id } = appliedEntries
  const isApplied = and(
    eq(kind, 'rule'),
    inArray(
      id,
      copies.map((copy) => copy.id),
    ),
  )
  const applied = await db.select({ id }).from(appliedEntries).where(isApplied)
  return copies.filter((copy) => !applied.some((entry) => entry.id === copy.id))
}

/** A tombstone remembers the restrictions that it was dropped under. One that came later guards it only from its name. */
const canDoWithout = ({ tombstone }: Table, copy: Rule): boolean =>
  Boolean(tombstone?.successor) ||
  (tombstone?.rules ?? []).some(
    (stored) => stored.id === copy.id && effectKey(parseRule(stored)) === effectKey(copy),
  )

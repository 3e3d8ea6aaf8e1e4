// Reads a mirror and stores what changed, in one transaction. Any failure leaves the last good set in force.
import { createHash } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { and, eq, isNull, lte, or, sql } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import type { MirrorConfig } from '../config/mirrors.ts'
import { asHoldfastError, HoldfastError } from '../errors.ts'
import type { Cause } from '../policy/change.ts'
import { describeGuard } from '../policy/plan/guard-move.ts'
import { bindNamed } from '../rules/bind-named.ts'
import { editPolicy } from '../rules/edit.ts'
import { deleteAll, updateIf, upsertAll } from '../store/bulk.ts'
import { readHead } from '../store/read.ts'
import { mirrorPolicies, mirrors } from '../store/schema/mirrors.ts'
import type { Database } from '../store/store.ts'
import { unreadable } from './parse.ts'
import type { RangerPolicy, RangerRole, RangerSet } from './ranger-policy.ts'
import { readRanger } from './read.ts'
import { type Known, type PolicyTranslation, translate } from './translate.ts'
import { validityOf } from './validity.ts'
import { replaceMirrored } from './write.ts'

/** The ids of the policies that a sync found new, changed, disabled and deleted. */
type Differences = Record<'created' | 'changed' | 'disabled' | 'deleted', string[]>

const CHANGES = {
  created: ['policy:create', 'is new'],
  changed: ['policy:update', 'was changed'],
  disabled: ['policy:update', 'was disabled'],
  deleted: ['policy:delete', 'was deleted'],
} as const

const none = (): Differences => ({ created: [], changed: [], disabled: [], deleted: [] })
export const named = (name: string) => eq(mirrors.name, name)
const isNoNewer = ({ name }: MirrorConfig, readAt: number) =>
  and(named(name), or(isNull(mirrors.syncedAt), lte(mirrors.syncedAt, readAt)))
export const knownTo = ({ tables, policy }: Snapshot): Known => ({
  tables: tables.all(),
  roles: policy.roles.keys(),
})

/** Says that a replica has this mirror in its configuration, and returns its row. */
export async function touch({ db }: Context, name: string) {
  const { now: seenAt } = await readHead(db)
  const [row] = await db
    .insert(mirrors)
    .values({ name, seenAt })
    .onConflictDoUpdate({ target: mirrors.name, set: { seenAt } })
    .returning()
  return row as typeof mirrors.$inferSelect
}

export async function syncMirror(
  context: Context,
  mirror: MirrorConfig,
  actor: string,
): Promise<Differences> {
  const { seenAt: startedAt } = await touch(context, mirror.name)
  const update = (fields: Partial<typeof mirrors.$inferInsert>) =>
    updateIf(context.db, mirrors, isNoNewer(mirror, startedAt), { attemptedAt: startedAt, ...fields })
  try {
    const { policies, roles } = await readRanger(mirror, context.closing)
    await requireTagsKept(context.db, mirror, policies)
    // In the stored set's order, so that both translate alike.
    const set = { policies: policies.toSorted(byId), roles }
    await context.ledger.catchUp()
    // Most reads find nothing new, and then cost no translation and no lock.
    const isSame = and(
      isNoNewer(mirror, startedAt),
      eq(mirrors.digest, digestOf(mirror, set, context.ledger.snapshot, Date.now())),
    )
    const isUnchanged = await updateIf(context.db, mirrors, isSame, { syncedAt: startedAt })
    const differences = isUnchanged ? none() : await store(context, mirror, set, startedAt, actor)
    await update({ error: null })
    return differences
  } catch (thrown) {
    const { message, reason } = asHoldfastError(thrown)
    await update({ error: message })
    const explanation = `Mirror ${mirror.name} keeps its last good set: ${message.replace(/\.?$/, '.')}`
    throw new HoldfastError(reason, explanation, { cause: thrown })
  }
}

/** A mirror goes on without tags that it never had. Losing those that it has would lift restrictions. */
async function requireTagsKept(db: Database, { name }: MirrorConfig, policies: readonly RangerPolicy[]) {
  const failure = policies.find(({ read }) => read?.tagsFailure)?.read?.tagsFailure
  const isTag = and(eq(mirrorPolicies.mirror, name), sql`${mirrorPolicies.policy} ->> 'tag' is not null`)
  if (failure && (await db.$count(mirrorPolicies, isTag)) > 0) throw unreadable(failure)
}

/** Translates the stored set again, since what it comes to depends on the tables and the configuration. */
export async function retranslate(context: Context, mirror: MirrorConfig): Promise<void> {
  const stored = await storedSet(context.db, mirror.name)
  if (stored) await store(context, mirror, stored, stored.syncedAt, 'holdfast')
}

export async function storedSet(
  db: Database,
  name: string,
): Promise<(RangerSet & { syncedAt: number }) | undefined> {
  const [row] = await db.select().from(mirrors).where(named(name))
  if (!row?.syncedAt) return undefined
  const rows = await db.select().from(mirrorPolicies).where(eq(mirrorPolicies.mirror, name))
  const policies = rows.map(({ policy }) => policy as RangerPolicy).sort(byId)
  return { policies, roles: row.roles as RangerRole[], syncedAt: row.syncedAt }
}

const byId = (a: RangerPolicy, b: RangerPolicy) => a.id.length - b.id.length || (a.id < b.id ? -1 : 1)

async function store(context: Context, mirror: MirrorConfig, set: RangerSet, readAt: number, actor: string) {
  const { digest, translations } = await translateBinding(context, mirror, set)
  const specs = mirror.enforce ? translations.flatMap(({ rules }) => rules) : []
  const rules = specs.map((rule) => ({ ...rule, origin: 'ranger' as const, source: mirror.name }))
  const guards = translations.flatMap(({ guards }) => guards)
  const fresh = specs.filter(({ id }) => !context.ledger.snapshot.policy.rules.has(id))
  await bindNamed(context, fresh)

  const cause: Cause = { actor, trigger: 'mirror' }
  return editPolicy(context, cause, async (draft, tx) => {
    // Of two syncs at once, the one that began reading later is right, whichever finishes first.
    if (
      !(await updateIf(tx, mirrors, isNoNewer(mirror, readAt), {
        syncedAt: readAt,
        digest,
        roles: set.roles,
      }))
    )
      return none()
    replaceMirrored(context, draft, mirror.name, { rules, guards })
    return replacePolicies(draft, tx, mirror.name, translations)
  })
}

/** An allow of some columns needs its table's columns, so a table that it names is looked up first. */
async function translateBinding(context: Context, mirror: MirrorConfig, set: RangerSet) {
  const time = Date.now()
  const translated = () => ({
    digest: digestOf(mirror, set, context.ledger.snapshot, time),
    translations: translate(mirror, set, { ...knownTo(context.ledger.snapshot), time }),
  })
  const first = translated()
  const unknown = first.translations.flatMap(({ unknownTables }) => unknownTables).map((table) => ({ table }))
  if (!mirror.enforce || unknown.length === 0) return first
  const before = newestTableOf(context.ledger.snapshot)
  await bindNamed(context, unknown)
  return newestTableOf(context.ledger.snapshot) === before ? first : translated()
}

/** The revision at which a table's record last changed. */
export function newestTableOf({ tables }: Snapshot): number {
  let newest = 0
  for (const { revision } of tables.all()) newest = Math.max(newest, revision)
  return newest
}

function digestOf(
  mirror: MirrorConfig,
  { policies, roles }: RangerSet,
  snapshot: Snapshot,
  time: number,
): string {
  const { type, catalogs, filesystem, prefix, enforce, via, exclude } = mirror
  const known = [newestTableOf(snapshot), [...snapshot.policy.roles.keys()].sort()]
  // A schedule starts and ends with no change in Ranger.
  const periods = policies.map((policy) => validityOf(policy, time).type)
  const inputs = [type, catalogs, filesystem, prefix, enforce, via, exclude, known, policies, roles, periods]
  return createHash('sha256').update(JSON.stringify(inputs)).digest('hex')
}

const asWritten = ({ read: _, ...policy }: RangerPolicy) => policy

export async function replacePolicies(
  draft: Draft,
  tx: Database,
  mirror: string,
  translations: readonly PolicyTranslation[],
): Promise<Differences> {
  const inMirror = eq(mirrorPolicies.mirror, mirror)
  const stored = new Map((await tx.select().from(mirrorPolicies).where(inMirror)).map((row) => [row.id, row]))
  const differences = none()
  const record = (what: keyof Differences, { id: policyId, name }: { id: string; name: string }) => {
    const [kind, verb] = CHANGES[what]
    differences[what].push(policyId)
    const sentence = `${describeGuard({ mirror, name, policyId })} ${verb}.`
    draft.record({ kind, sentence, details: { mirror, policy: name, policyId } })
  }

  const rows = translations.flatMap(({ policy, state, notes }) => {
    const row = { mirror, id: policy.id, name: policy.name, state, policy, notes }
    const before = stored.get(policy.id)
    stored.delete(policy.id)
    if (!before) record('created', row)
    else if (!isDeepStrictEqual(asWritten(before.policy as RangerPolicy), asWritten(policy)))
      record((before.policy as RangerPolicy).isEnabled && !policy.isEnabled ? 'disabled' : 'changed', row)
    return isDeepStrictEqual(before, row) ? [] : [row]
  })
  for (const row of stored.values()) record('deleted', row)
  await upsertAll(tx, mirrorPolicies, [mirrorPolicies.mirror, mirrorPolicies.id], rows)
  await deleteAll(tx, mirrorPolicies.id, differences.deleted, inMirror)
  return differences
}

// What applying a document would mean, beyond the entries that it changes.

import { z } from 'zod'
import type { Context } from '../cluster/context.ts'
import type { Config } from '../config/config.ts'
import { orRefusal } from '../errors.ts'
import { decide, decideRawAccess } from '../policy/decide.ts'
import { formatName, keyOf, type Name } from '../policy/names.ts'
import type { PlannedEntry } from '../policy/plan/apply.ts'
import { Policy } from '../policy/policy.ts'
import { type KnownTables, resolve } from '../policy/resolve.ts'
import { hasSameEffect, isAllow, isRestriction, type Rule } from '../policy/rule.ts'
import { storedRuleSchema } from '../policy/rule-spec.ts'
import { literalName } from '../policy/scope/scope.ts'
import { ScopeIndex } from '../policy/scope/scope-index.ts'
import type { Tables } from '../policy/table/tables.ts'
import { isWrite, obstaclesTo, tryOut } from '../rules/apply.ts'
import { checkMaskInputs } from '../rules/check-mask-inputs.ts'
import { checkRule } from '../rules/check-rule.ts'
import { eachInSlices, slicer } from '../slices.ts'
import { namesOf } from './history.ts'
import { principalOf, type Someone, subjectsNamedBy } from './subjects.ts'

const SAMPLES = 10
// Every subject is tried with every group on every table, which a large policy makes endless.
const MOST_LOSSES = 10_000
const SEARCH_MS = 30_000

const lossSchema = z.object({
  subject: z.string(),
  ifIn: z.string().optional().describe('Only if they are also in this group, which gave them the access'),
  count: z.int(),
  tables: z.array(z.string()).describe(`The first ${SAMPLES}`),
  rules: z.array(z.string()),
})

export const impactSchema = z.object({
  problems: z
    .array(z.object({ kind: z.enum(['rule', 'role', 'attributes']), id: z.string(), message: z.string() }))
    .describe('Why apply would be refused'),
  losesRawAccess: z.array(lossSchema),
  moreMayLose: z.literal(true).optional().describe('The search for losses stopped at its limit'),
  copies: z
    .array(storedRuleSchema)
    .describe("Copies that renames made of this source's rules, and that it lacks"),
})

type Impact = z.output<typeof impactSchema>
type Loss = z.output<typeof lossSchema>

/** Other requests go on meanwhile, so a write may land part way. `ifVersion` then refuses to apply the plan. */
export async function impactOf(
  { config, replica }: Context,
  entries: readonly PlannedEntry[],
): Promise<Impact> {
  const snapshot = replica.current()
  const { policy, tables } = snapshot
  const writes = entries.filter(isWrite)
  const after = new Policy(policy)
  await eachInSlices(writes, (entry) => tryOut(entry, policy, after))
  const written = writes.flatMap(({ kind, id }) => (kind === 'rule' && after.rule(id)) || [])
  const problems: Impact['problems'] = []
  for (const { entry, why } of obstaclesTo(policy, entries))
    problems.push({ kind: entry.kind, id: entry.id, message: `${entry.kind} ${entry.id}: ${why}.` })
  await eachInSlices(written, (rule) => {
    const before = policy.rules.get(rule.id)
    if (before && hasSameEffect(before, rule)) return
    const error =
      orRefusal(() => checkRule(config, snapshot, rule)) ??
      orRefusal(() => checkMaskInputs({ policy: after, tables }, rule))
    if (error) problems.push({ kind: 'rule', id: rule.id, message: error.message })
  })

  const ours = new Map(entries.filter(({ kind }) => kind === 'rule').map((entry) => [entry.id, entry]))
  const copies = [...policy.rules.values()]
    .map(({ stored }) => stored)
    .filter(
      ({ id, copiedFrom }) => copiedFrom && (ours.has(copiedFrom) || ours.has(id)) && !ours.get(id)?.written,
    )
  const losses = new Map<string, Loss>()
  const isWhole =
    writes.length === 0 ||
    (await runSearch(findLosses(config, snapshot, after, writes, written, losses), losses))
  const losesRawAccess = [...losses.values()].sort((a, b) => a.subject.localeCompare(b.subject))
  return { problems, losesRawAccess, moreMayLose: isWhole ? undefined : true, copies }
}

/** False if it was stopped at a limit. */
async function runSearch(steps: Iterator<void>, losses: ReadonlyMap<string, Loss>): Promise<boolean> {
  const deadline = performance.now() + SEARCH_MS
  const pause = slicer()
  while (!steps.next().done) {
    if (losses.size >= MOST_LOSSES || performance.now() > deadline) return false
    await pause()
  }
  return true
}

/** Fills in `losses`, and yields after each small step. */
function* findLosses(
  config: Config,
  { policy: before, tables }: KnownTables,
  after: Policy,
  writes: readonly PlannedEntry[],
  written: readonly Rule[],
  losses: Map<string, Loss>,
): Generator<void> {
  const replaced = writes.flatMap(({ kind, id }) => (kind === 'rule' && before.rules.get(id)) || [])
  const changed = new ScopeIndex<Rule>()
  for (const rule of [...replaced, ...written]) {
    changed.add(rule.scope, rule)
    yield
  }
  const roles = writes.filter((entry) => entry.kind === 'role')
  const isWritten = new Set(written)

  for (const name of namesAtStake(tables, [...replaced, ...written])) {
    yield
    const { all: present, target, firstNames } = resolve({ policy: before, tables }, name)
    if (!present.some(isAllow)) continue
    const touching = [target, ...firstNames.map((first) => first.target)].flatMap((each) =>
      changed.covering(each),
    )
    // A new allow takes nothing away, nor does the end of a restriction.
    if (roles.length === 0 && touching.every((rule) => isAllow(rule) === isWritten.has(rule))) continue
    const added = touching.filter((rule) => isWritten.has(rule))
    const all = [...present, ...added]
    const rawAccess = (policy: Policy, someone: Someone) => {
      const principal = principalOf(config, someone, 'catalog')
      const select = decide(resolve({ policy, tables }, name), principal, 'select')
      return { ...decideRawAccess(select, select.rules.columnNames), select }
    }
    const loses = (someone: Someone): boolean => {
      const was = rawAccess(before, someone)
      const is = was.allowed && rawAccess(after, someone)
      if (!is || is.allowed) return false
      const { subject, groups: [group] = [] } = someone
      const key = JSON.stringify([subject, group])
      const ifIn = group && `group:${group}`
      const loss = losses.get(key) ?? { subject, ifIn, count: 0, tables: [], rules: [] }
      if (loss.count++ < SAMPLES) loss.tables.push(formatName(name))
      for (const { id } of is.blockers.length > 0 ? is.blockers : was.select.allows)
        if (loss.rules.length < SAMPLES && !loss.rules.includes(id)) loss.rules.push(id)
      losses.set(key, loss)
      return true
    }

    const subjects = new Set([before, after].flatMap((policy) => [...subjectsNamedBy(config, policy, all)]))
    const spared = new Set<string>()
    const groups: string[] = []
    for (const subject of subjects) {
      yield
      if (loses({ subject })) continue
      spared.add(subject)
      if (subject.startsWith('group:') && rawAccess(before, { subject }).allowed) groups.push(subject)
    }
    // A new restriction on one group bites those of its members who read through another.
    const restricted = after.membersOf(
      (roles.length > 0 ? all : added).filter(isRestriction).flatMap(({ to }) => to),
    )
    for (const subject of restricted.filter((each) => spared.has(each) && !isBuiltIn(config, each)))
      for (const group of groups) {
        loses({ subject, groups: [group.slice('group:'.length)] })
        yield
      }
  }
}

/** The tables that Holdfast knows, and those that the changed rules name. */
function namesAtStake(tables: Tables, changed: readonly Rule[]): Iterable<Name> {
  const named = changed.map(({ scope }) => literalName(scope)).filter((name) => name !== undefined)
  return new Map([...named, ...namesOf(tables)].map((name) => [keyOf(name), name])).values()
}

const isBuiltIn = ({ auth }: Config, subject: string): boolean =>
  auth.clients.some(({ id }) => subject === `user:${id}`)

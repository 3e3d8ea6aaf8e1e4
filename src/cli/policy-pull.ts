// Brings policy files up to date with what renames, drops and the API have done to their entries.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import type { AdminClient, Answer } from '../admin/client.ts'
import { PolicyEditor } from '../config/edit-policy-files.ts'
import { filesAt, isPolicyFileName, type PolicyFiles } from '../config/policy-files.ts'
import { differingParts, isMerged } from '../policy/plan/apply.ts'
import { asMembers, fromMembers } from '../policy/plan/apply-attributes.ts'
import type { AttributeValues, RuleSpec } from '../policy/rule-spec.ts'
import type { PlanReport } from './policy-diff.ts'

type WholePolicy = Answer<AdminClient['policy']['$get']>

export interface Pulled {
  readonly kind: 'rule' | 'role' | 'attributes'
  readonly id: string
  readonly action: 'updated' | 'removed' | 'added'
  /** Edits that were not applied yet, and that gave way to a change of the same field in Holdfast. */
  readonly discarded?: Record<string, unknown>
}

export const hasPolicyFile = (path: string): boolean => existsSync(path) && filesAt(path).length > 0

/** Pulling into a path that has no policy yet starts one. */
export function startPolicyFile(path: string): void {
  const file = isPolicyFileName(path) ? path : join(path, 'policy.yaml')
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, /\.json$/i.test(file) ? '{"version": 1}\n' : 'version: 1\n', { flag: 'wx' })
}

/** Edits that have not been applied yet are kept. With `whole`, what was made through the API is added too. */
export function pullInto(files: PolicyFiles, plan: PlanReport, whole?: WholePolicy) {
  const editor = new PolicyEditor(files)
  const pulled = new Map<string, Pulled>()
  const note = (kind: Pulled['kind'], id: string, action: Pulled['action'], discarded = {}) =>
    pulled.set(`${kind} ${id}`, { kind, id, action, ...(Object.keys(discarded).length > 0 && { discarded }) })
  const add = (kind: Pulled['kind'], id: string, write: () => void) => {
    if (files.definitionOf(kind, id) || pulled.has(`${kind} ${id}`)) return
    write()
    note(kind, id, 'added')
  }
  const addRule = (rule: RuleSpec & { copiedFrom?: string }) =>
    add('rule', rule.id, () => editor.addRule(rule, rule.copiedFrom))
  const addRole = (name: string, members: readonly string[]) =>
    add('role', name, () => editor.setRole(name, members))
  const addAttributes = (subject: string, values: AttributeValues) =>
    add('attributes', subject, () => editor.setAttributes(subject, values))

  const { rules, roles, attributes } = files.policy
  const isBlank = rules.length + Object.keys(roles).length === 0 && !attributes
  for (const { kind, id, step, written, live, applied } of plan.entries) {
    if (step === 'delete' && isBlank && live) {
      if (kind === 'rule') addRule(live)
      else if (kind === 'role') addRole(id, live)
      else addAttributes(id, live)
    }
    if (!written || (step !== 'drift' && step !== 'conflict')) continue
    if (!live) {
      if (kind === 'rule') editor.removeRule(id)
      else if (kind === 'role') editor.setRole(id, undefined)
      else editor.setAttributes(id, undefined)
      note(kind, id, 'removed')
    } else if (kind === 'role') {
      editor.setRole(id, mergeMembers(written, applied ?? written, live))
      note(kind, id, 'updated')
    } else if (kind === 'attributes') {
      const { merged, discarded } = mergeAttributes(written, applied ?? written, live)
      editor.setAttributes(id, merged)
      note(kind, id, 'updated', discarded)
    } else {
      const { merges, drifted, discarded } = mergeRule(written, applied ?? written, live)
      editor.updateRule({ ...live, ...merges }, drifted)
      note(kind, id, 'updated', discarded)
    }
  }
  for (const [name, members] of Object.entries(whole?.roles ?? {})) addRole(name, members)
  for (const [subject, values] of Object.entries(whole?.attributes ?? {})) addAttributes(subject, values)
  const others = whole?.rules.filter(({ origin }) => origin === 'api' || origin === 'copy') ?? []
  // Without its copies, a policy restored from these files would open a renamed table and not restrict it.
  for (const rule of [...plan.copies, ...others]) addRule(rule)
  return { entries: [...pulled.values()], files: editor.save() }
}

/** Values that the files add to an attribute go with it, if it was deleted in Holdfast. */
function mergeAttributes(written: AttributeValues, applied: AttributeValues, live: AttributeValues) {
  const isDeleted = (name: string) => Object.hasOwn(applied, name) && !Object.hasOwn(live, name)
  const all = Object.entries(
    fromMembers(mergeMembers(asMembers(written), asMembers(applied), asMembers(live))),
  )
  const only = (keep: boolean) => Object.fromEntries(all.filter(([name]) => isDeleted(name) !== keep))
  return { merged: only(true), discarded: only(false) }
}

type Fields = Record<string, unknown>

function mergeRule(written: Fields, applied: Fields, live: Fields) {
  const drifted = differingParts(applied, live)
  const merges: Record<string, string[]> = {}
  const discarded: Fields = {}
  for (const field of drifted) {
    const [mine, base, theirs] = [written[field], applied[field], live[field]]
    if (isDeepStrictEqual(mine, base) || isDeepStrictEqual(mine, theirs)) continue
    const areLists = isMerged(field) && Array.isArray(mine) && Array.isArray(theirs)
    const merged = areLists && mergeList(mine, Array.isArray(base) ? base : [], theirs)
    if (merged) merges[field] = merged
    else discarded[field] = mine ?? null
  }
  return { merges, drifted, discarded }
}

/** Undefined where a merge would be empty, or would keep under a new name a column that the files remove. */
function mergeList(written: string[], applied: string[], live: string[]): string[] | undefined {
  const bothRemove = applied.some((member) => !written.includes(member) && !live.includes(member))
  if (bothRemove && live.some((member) => !applied.includes(member) && !written.includes(member)))
    return undefined
  const merged = mergeMembers(written, applied, live)
  return merged.length > 0 ? merged : undefined
}

/** The members as they are in Holdfast, with those that the files add or remove on their own. */
function mergeMembers(
  written: readonly string[],
  applied: readonly string[],
  live: readonly string[],
): string[] {
  const drifted = differingParts(applied, live)
  const kept = live.filter((member) => written.includes(member) || drifted.includes(member))
  return [...kept, ...written.filter((member) => !live.includes(member) && !drifted.includes(member))]
}

import { type Draft, hasSameEffect } from '../cluster/draft.ts'
import type { Snapshot } from '../cluster/snapshot.ts'
import { HoldfastError } from '../errors.ts'
import { BindError, bindMask, inputsOf } from '../policy/bind.ts'
import { tableTarget } from '../policy/names.ts'
import { resolve } from '../policy/resolve.ts'
import { coversColumn, describeRule, type Mask, parseRule, type Rule, rowOf } from '../policy/rule.ts'
import { covers, literalName } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'

/** The rules of one write. */
export interface RuleChanges {
  /** The ids of those that it writes or deletes. */
  readonly edited: ReadonlySet<string>
  readonly written: readonly Rule[]
}

export function checkWrittenMasks(draft: Draft): void {
  const edits = draft.toDelta()?.edits.filter((edit) => edit.kind === 'rule') ?? []
  if (!edits.some(({ after }) => typeof after?.mask === 'object')) return
  const edited = new Set(edits.map(({ key }) => key))
  const written = edits.flatMap(({ after }) => (after ? [parseRule(after)] : []))
  for (const rule of written) {
    const before = draft.snapshot.policy.rules.get(rule.id)
    if (!(before && hasSameEffect(before, rule))) checkMaskInputs(draft.snapshot, rule, { edited, written })
  }
}

/**
 * Refuses a written mask that reads a column which its readers may not see, judged on the rules as the whole
 * write leaves them. Guarding the input afterwards is never refused: the mask then gives NULL.
 */
export function checkMaskInputs(
  { policy, tables }: Snapshot,
  rule: Rule,
  { edited, written }: RuleChanges,
): void {
  const isAuthored = rule.stored.origin === 'api' || rule.stored.origin === 'file'
  if (rule.kind !== 'mask' || !isAuthored) return
  const name = literalName(rule.scope)
  const table = name && tables.at(name)
  if (!table) return
  for (const input of inputNames(rule, table)) {
    const target = tableTarget(table.name)
    const guard = [
      ...resolve({ policy }, target).all.filter(({ id }) => !edited.has(id)),
      ...written.filter(({ scope }) => covers(scope, target)),
    ].find((other) => guards(other, input) && shareReaders(rule, other))
    if (!guard) continue
    throw new HoldfastError(
      'invalid_rule',
      `Rule ${rule.id} reads column ${input}, which rule ${describeRule(guard)} keeps from the same readers. A mask may read only its own column and unrestricted ones.`,
      { rows: [rowOf(rule), rowOf(guard)] },
    )
  }
}

function inputNames(rule: Mask, { columns }: Table): string[] {
  return columns
    .filter(({ name }) => coversColumn(rule, name))
    .flatMap((column) => {
      const mask = bindMask(rule.mask, column, columns)
      return mask instanceof BindError ? [] : inputsOf(mask, column).map(({ name }) => name)
    })
}

const guards = (rule: Rule, column: string): boolean =>
  (rule.kind === 'mask' || rule.kind === 'deny') && rule.columns !== undefined && coversColumn(rule, column)

/** As the subjects are written. Who is in two groups is known only when they read, and then they get NULL. */
function shareReaders(a: Rule, b: Rule): boolean {
  const reaches = ({ to, except }: Rule, subject: string) =>
    (to.includes(subject) || to.includes('everyone')) && !except.includes(subject)
  return [...a.to, ...b.to].some((subject) => reaches(a, subject) && reaches(b, subject))
}

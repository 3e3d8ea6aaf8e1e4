import type { Draft } from '../cluster/draft.ts'
import { HoldfastError } from '../errors.ts'
import { BindError } from '../policy/bind-column.ts'
import { bindMask, inputsOf } from '../policy/bind-mask.ts'
import { type KnownTables, resolve } from '../policy/resolve.ts'
import { coversColumn, describeRule, hasSameEffect, type Mask, type Rule, rowOf } from '../policy/rule.ts'
import { literalName } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'

export function checkWrittenMasks(draft: Draft): void {
  const { policy, tables } = draft.snapshot
  for (const edit of draft.toDelta()?.edits ?? []) {
    const rule = edit.kind === 'rule' && typeof edit.after?.mask === 'object' && draft.policy.rule(edit.key)
    const before = policy.rule(edit.key)
    if (rule && !(before && hasSameEffect(before, rule)))
      checkMaskInputs({ policy: draft.policy, tables }, rule)
  }
}

/**
 * Refuses a written mask that reads a column which its readers may not see, judged on the rules as the whole
 * write leaves them. Guarding the input afterwards is never refused: the mask then gives NULL.
 */
export function checkMaskInputs(known: KnownTables, rule: Rule): void {
  const isAuthored = rule.stored.origin === 'api' || rule.stored.origin === 'file'
  if (rule.kind !== 'mask' || !isAuthored) return
  const name = literalName(rule.scope)
  const table = name && known.tables.at(name)
  if (!table) return
  for (const input of inputNames(rule, table)) {
    const guard = resolve(known, table.name).all.find(
      (other) => guards(other, input) && shareReaders(rule, other),
    )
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
  const isUnder = ({ to, except }: Rule, subject: string) =>
    (to.includes(subject) || to.includes('everyone')) && !except.includes(subject)
  return [...a.to, ...b.to].some((subject) => isUnder(a, subject) && isUnder(b, subject))
}

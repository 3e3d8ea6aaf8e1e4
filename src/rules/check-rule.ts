import type { Snapshot } from '../cluster/snapshot.ts'
import type { Config } from '../config/config.ts'
import { HoldfastError } from '../errors.ts'
import { BindError } from '../policy/bind-column.ts'
import { bindFilter } from '../policy/bind-filter.ts'
import { bindMask } from '../policy/bind-mask.ts'
import { formatName, namespaceTarget } from '../policy/names.ts'
import { coversColumn, type Rule, rowOf } from '../policy/rule.ts'
import { literalName, touches } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'

/** Refuses a rule that could not do what its author means. */
export function checkRule({ catalogs }: Config, snapshot: Snapshot, rule: Rule): void {
  const refuse = (why: string) =>
    new HoldfastError('invalid_rule', `Rule ${rule.id} ${why}.`, { rows: [rowOf(rule)] })
  if (!catalogs.some(({ name }) => touches(rule.scope, namespaceTarget([name])))) {
    throw refuse(
      `names no configured catalog: ${rule.scope.text} must start with ${catalogs.map(({ name }) => name).join(' or ')}`,
    )
  }
  const name = literalName(rule.scope)
  const table = name && snapshot.tables.at(name)
  const bindError = table && bindErrorOf(rule, table)
  if (bindError) throw refuse(`does not fit ${formatName(table.name)}: ${bindError.why}`)
}

/** A mask on a column that is not there yet is no error: it is how a column is guarded before it is added. */
export function bindErrorOf(rule: Rule, table: Table): BindError | undefined {
  const { columns } = table
  const bound =
    rule.kind === 'filter'
      ? [bindFilter(rule.filter, table)]
      : columns.map(
          (column) =>
            rule.kind === 'mask' && coversColumn(rule, column.name) && bindMask(rule.mask, column, columns),
        )
  return bound.find((result) => result instanceof BindError)
}

// What binding a filter or a mask asks of one column, and the error when it does not fit.
import { canonicalLiteral, type WrittenLiteral } from './filter/literals.ts'
import { baseType, type Column, findColumn, typeName } from './table/columns.ts'

/** Why a rule cannot be applied to a table as it is written. */
export class BindError {
  constructor(readonly why: string) {}
}

export function requireColumn(columns: readonly Column[], name: string): Column {
  const column = findColumn(columns, name)
  if (!column) throw new BindError(`there is no column ${name}`)
  return column
}

export function requireType(column: Column, types: readonly string[], use: string): Column {
  if (!types.includes(baseType(column.type))) throw wrongType(column, use)
  return column
}

export function requireLiteral(literal: WrittenLiteral, column: Column): string {
  const value = canonicalLiteral(literal, column.type)
  if (value !== undefined) return value
  throw wrongType(column, `the value ${literal.type === 'string' ? `'${literal.text}'` : literal.text}`)
}

export function wrongType(column: Column, use: string): BindError {
  return new BindError(`column ${column.name} has type ${typeName(column.type)}, which does not take ${use}`)
}

export function catchBindError<Bound>(bind: () => Bound): Bound | BindError {
  try {
    return bind()
  } catch (error) {
    if (error instanceof BindError) return error
    throw error
  }
}

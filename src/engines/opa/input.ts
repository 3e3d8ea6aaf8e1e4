// What Trino's OPA plugin sends. Members that Holdfast does not use are ignored, since releases add more.

import { z } from 'zod'
import { badRequest } from '../../errors.ts'
import { LIMITS } from '../../limits.ts'
import { listOf } from '../../validation.ts'

// A nested namespace is one name.
const name = z.string().max(LIMITS.namespaceDepth * (LIMITS.nameLength + 1))

const schema = z.object({ catalogName: name, schemaName: name })
const table = schema.extend({ tableName: name })

const resourceFields = z.object({
  catalog: z.object({ name: name }).optional(),
  catalogSessionProperty: z.object({ catalogName: name }).optional(),
  schema: schema.optional(),
  table: table.extend({ columns: listOf(name, { most: LIMITS.columns }).optional() }).optional(),
  column: table.extend({ columnName: name, columnType: z.string().optional() }).optional(),
  function: schema.partial().extend({ functionName: name }).optional(),
  user: z.object({ user: z.string() }).optional(),
})

// Compiled, since a list has one for every table.
const resource = z.compile(resourceFields)

export const requestSchema = z.object({
  input: z.object({
    context: z.object({
      identity: z.object({ user: name.min(1), groups: listOf(name, { most: LIMITS.groups }).default([]) }),
    }),
    action: z.object({
      operation: name,
      resource: resource.optional(),
      targetResource: resource.optional(),
      filterResources: listOf(resource).optional(),
    }),
  }),
})

export type OpaAction = z.output<typeof requestSchema>['input']['action']
export type Resource = z.output<typeof resource>

/** Something inside a catalog, by Trino's names. */
export interface TrinoName {
  readonly catalog: string
  readonly schema: string | undefined
  readonly table: string | undefined
  readonly columns: readonly string[]
  /** A function or procedure. */
  readonly routine: string | undefined
}

export function trinoNameOf(given: Resource | undefined): TrinoName {
  const { catalog, catalogSessionProperty, schema, table, column, function: routine } = given ?? {}
  const relation = table ?? column
  const inSchema = relation ?? schema ?? routine
  const catalogName = inSchema?.catalogName ?? catalog?.name ?? catalogSessionProperty?.catalogName
  return {
    catalog: present(catalogName, 'catalog'),
    schema: inSchema?.schemaName,
    table: relation?.tableName,
    columns: table?.columns ?? (column ? [column.columnName] : []),
    routine: routine?.functionName,
  }
}

export function present<Value>(value: Value | undefined, what: string): Value {
  if (value !== undefined) return value
  throw badRequest(`The request names no ${what}, which its operation needs.`)
}

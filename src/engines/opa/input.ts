// What Trino's OPA plugin sends. Members that Holdfast does not use are ignored, since releases add more.
import { z } from 'zod'
import { badRequest } from '../../errors.ts'

const schema = z.object({ catalogName: z.string(), schemaName: z.string() })
const table = schema.extend({ tableName: z.string() })

const resource = z.object({
  catalog: z.object({ name: z.string() }).optional(),
  catalogSessionProperty: z.object({ catalogName: z.string() }).optional(),
  schema: schema.optional(),
  table: table.extend({ columns: z.array(z.string()).optional() }).optional(),
  column: table.extend({ columnName: z.string() }).optional(),
  function: schema.partial().extend({ functionName: z.string() }).optional(),
  user: z.object({ user: z.string() }).optional(),
})

export const requestSchema = z.object({
  input: z.object({
    context: z.object({
      identity: z.object({ user: z.string().min(1), groups: z.array(z.string()).default([]) }),
    }),
    action: z.object({
      operation: z.string(),
      resource: resource.optional(),
      targetResource: resource.optional(),
      filterResources: z.array(resource).optional(),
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

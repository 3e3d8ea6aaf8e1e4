// What a commit would do to a table's schemas, worked out as the catalog will.

import { z } from 'zod'
import { badRequest, conflict } from '../errors.ts'
import type { ColumnHistory } from '../policy/table/column-history.ts'
import { historyAfter, schemaOf } from '../policy/table/schema-history.ts'
import { listOf } from '../validation.ts'
import type { Commit } from './commit.ts'
import { type Members, readMember } from './json-scan.ts'
import { fieldSchema, readSchemas, type Schema, schemaSchema } from './load-result.ts'
import { checkShape } from './request-body.ts'

const LAST_ADDED = -1
const additionSchema = z.object({ schema: schemaSchema.extend({ fields: listOf(fieldSchema) }) })
const selectionSchema = z.object({ 'schema-id': z.int() })

export const isSchemaUpdate = ({ action }: { action: string }): boolean =>
  action === 'add-schema' || action === 'set-current-schema'

export const changesSchema = ({ updates }: Commit): boolean => updates.some(isSchemaUpdate)

const columnsSchema = z.object({ fields: listOf(fieldSchema) })

/** The columns in a schema that a client sent. A malformed one is left for the catalog to refuse. */
export const columnsIn = (schema: unknown): ColumnHistory =>
  schemaOf(columnsSchema.safeParse(schema).data?.fields ?? [])

/** `pins` are the requirements under which the catalog either ends up with `after` or refuses the commit. */
export function applySchemaUpdates(metadata: Members, commit: Commit) {
  const { schemas, current: base } = readSchemas('table', metadata)
  const pins = missingPins(commit, {
    'current-schema-id': base['schema-id'],
    'last-assigned-field-id': readMember(metadata, 'last-column-id'),
  })

  const selectable = new Map(schemas.map((schema) => [schema['schema-id'], schema]))
  const added: Schema[] = []
  let current = base
  // The catalog numbers an added schema itself, so the client's number is trusted only where they must agree.
  let nextId: number | undefined = Math.max(...selectable.keys()) + 1
  for (const update of commit.updates) {
    if (update.action === 'add-schema') {
      const { schema } = checkShape(additionSchema, update, 'add-schema update')
      if (schema['schema-id'] === nextId) selectable.set(nextId, schema)
      selectable.set(LAST_ADDED, schema)
      added.push(schema)
      nextId = undefined
    } else if (update.action === 'remove-schemas') {
      nextId = undefined
      for (const id of [update['schema-ids']].flat()) selectable.delete(id as number)
    } else if (update.action === 'set-current-schema') {
      const id = checkShape(selectionSchema, update, 'set-current-schema update')['schema-id']
      current = selectable.get(id) ?? refuseSelection(id)
    }
  }
  const seen = [...schemas, ...added].map(({ fields }) => schemaOf(fields))
  return { after: historyAfter(current.fields, seen), pins }
}

function missingPins({ requirements }: Commit, actual: Record<string, unknown>): object[] {
  return Object.entries(actual).flatMap(([member, value]) => {
    const type = `assert-${member}`
    const given = requirements?.find((requirement) => requirement.type === type)
    if (value === undefined || given?.[member] === value) return []
    if (!given) return [{ type, [member]: value }]
    throw conflict(
      `Requirement failed: the table's ${member} is ${value}, not ${JSON.stringify(given[member])}. Reload it and try again.`,
    )
  })
}

function refuseSelection(id: number): never {
  throw badRequest(
    `Cannot set the current schema to ${id}: the table has no such schema. Use -1 for the one last added by the commit.`,
  )
}

// A table's schemas, as far as reading its files needs them.
import { parse, stringify } from 'lossless-json'
import { type Members, readMember, splitArray, splitObject } from '../../iceberg/json-scan.ts'
import { schemaSchema } from '../../iceberg/load-result.ts'
import type { Column } from '../../policy/table/columns.ts'
import { fieldsOf } from '../../policy/table/fields.ts'
import { isRecord } from '../../validation.ts'
import type { FieldValues } from '../model.ts'

export interface Schemas {
  readonly columns: readonly Column[]
  /** Of dropped fields too, which an equality delete may still compare. */
  readonly defaults: FieldValues
  /** A column or a field as it is now, or as it last was if it has been dropped. */
  fieldOf(id: number): Column | undefined
}

export function parseSchemas(metadata: Members): Schemas {
  const listed = metadata.get('schemas')
  // Format version 1 may have a single `schema` instead.
  const texts = listed ? splitArray(listed) : [metadata.get('schema') ?? Buffer.from('{}')]
  const all = texts.map((text) => ({ text, id: Number(readMember(splitObject(text), 'schema-id') ?? 0) }))
  const currentId = readMember(metadata, 'current-schema-id') ?? all[0]?.id
  const current = all.find(({ id }) => id === currentId)
  if (!current) throw new Error('its current schema is missing')
  const older = all.filter((schema) => schema !== current).sort((a, b) => a.id - b.id)
  const oldestFirst = [...older, current].map(({ text }) => text)

  const columns = columnsIn(current.text)
  const currentFields = byId(columns)
  let everyField: Map<number, Column> | undefined
  const fieldOf = (id: number) => {
    if (currentFields.has(id)) return currentFields.get(id)
    everyField ??= byId(oldestFirst.flatMap(columnsIn))
    return everyField.get(id)
  }
  return { columns, defaults: defaultsIn(oldestFirst), fieldOf }
}

const columnsIn = (schema: Buffer): Column[] => schemaSchema.parse(JSON.parse(schema.toString())).fields

const byId = (columns: readonly Column[]): Map<number, Column> =>
  new Map([...columns, ...fieldsOf(columns)].map((column) => [column.id, column]))

/** A later schema has the last word on a field. Numbers keep their digits. */
function defaultsIn(schemas: readonly Buffer[]): FieldValues {
  const defaults: Record<number, string> = {}
  const visit = (type: unknown): void => {
    if (!isRecord(type)) return
    for (const inner of [type.element, type.key, type.value]) visit(inner)
    for (const field of Array.isArray(type.fields) ? type.fields.filter(isRecord) : []) {
      const text = stringify(field['initial-default'])
      if (text === undefined) delete defaults[Number(field.id)]
      else defaults[Number(field.id)] = text
      visit(field.type)
    }
  }
  // The exact parser is slow, and most tables have no default.
  if (schemas.some((schema) => schema.includes('initial-default')))
    for (const schema of schemas) visit(parse(schema.toString()))
  return defaults
}

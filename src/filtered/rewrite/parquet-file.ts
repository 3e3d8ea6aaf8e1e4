// A Parquet file's schema, as a tree with Iceberg's field ids.
import { z } from 'zod'
import { unreadable } from '../source/refusals.ts'
import type { Database } from './database.ts'

export interface FileField {
  readonly id: number | undefined
  readonly name: string
  /** `struct`, `list`, `map`, `INT96`, or the type in which DuckDB reads a primitive. */
  readonly type: string
  /** A struct's fields, a list's element, or a map's key and value. */
  readonly children: readonly FileField[]
  /** Of a repeated struct of one field, which is never NULL: DuckDB gives that field in its place. */
  readonly isUnwrapped?: boolean
}

export interface ParquetFile {
  readonly columns: readonly FileField[]
  /** What follows FROM. Its columns go by position, so no name in the file can clash: see `columnAt`. */
  readonly scan: string
}

export interface MappedField {
  readonly 'field-id'?: number | null
  readonly names: readonly string[]
  readonly fields?: readonly MappedField[] | null
}

/** A row of `parquet_schema`, which lists the tree depth first. */
interface Element {
  readonly name: Uint8Array
  readonly type: string | null
  readonly repetition_type: string | null
  readonly num_children: bigint | null
  readonly converted_type: string | null
  readonly field_id: bigint | null
  readonly duckdb_type: string | null
}

type Node = Omit<Element, 'name'> & { readonly name: string; readonly children: readonly Node[] }

const mappingSchema: z.ZodType<MappedField[]> = z.lazy(() =>
  z.array(
    z.object({ 'field-id': z.int().nullish(), names: z.array(z.string()), fields: mappingSchema.nullish() }),
  ),
)

/** No column has this type, so reading such a struct fails, and leaving it unread does not. */
const WITHOUT_IDS = 'a struct without field ids'

export const columnAt = (index: number): string => `p${index}`

/** `name` is one of Holdfast's own. `mapping` is asked only if a field has no id. */
export async function openParquet(
  database: Database,
  name: string,
  mapping: () => readonly MappedField[] | undefined,
): Promise<ParquetFile> {
  const elements = await database.query<Element>(
    `SELECT encode(name) AS name, type, repetition_type, num_children, converted_type, field_id, duckdb_type
     FROM parquet_schema('${name}')`,
  )
  const root = fieldOf(nest(elements.reverse()), false)
  const { type, children: columns } = withIds(root, lacksIds(root) ? mapping() : undefined)
  if (type === WITHOUT_IDS)
    throw unreadable('one of its files has no field ids, and the table has no name mapping')
  const read = `read_parquet('${name}', hive_partitioning = false)`
  return { columns, scan: `${read} AS file(${columns.map((_, index) => columnAt(index)).join(', ')})` }
}

export function parseNameMapping(json: string | undefined): MappedField[] | undefined {
  try {
    return json === undefined ? undefined : mappingSchema.parse(JSON.parse(json))
  } catch (error) {
    throw unreadable('its name mapping is not valid', error)
  }
}

function nest(stack: Element[]): Node {
  const element = stack.pop()
  if (!element) throw unreadable('one of its files has a corrupt schema')
  const children = Array.from({ length: Number(element.num_children) }, () => nest(stack))
  return { ...element, name: Buffer.from(element.name).toString(), children }
}

/** The older forms of lists and maps are in "Backward-compatibility rules" of Parquet's LogicalTypes.md. */
function fieldOf(node: Node, isRepeated = node.repetition_type === 'REPEATED'): FileField {
  const own = { id: node.field_id === null ? undefined : Number(node.field_id), name: node.name }
  const named = (name: string, field: FileField) => ({ ...field, name })
  if (isRepeated) return { ...own, type: 'list', children: [named('element', fieldOf(node, false))] }
  const [inner] = node.children
  if (!inner) {
    const type = node.type === 'INT96' ? node.type : String(node.duckdb_type).replace('[]', '')
    return { ...own, type, children: [] }
  }
  if (node.converted_type?.startsWith('MAP')) {
    const children = inner.children.map((child, index) => named(index ? 'value' : 'key', fieldOf(child)))
    return { ...own, type: 'map', children }
  }
  if (node.converted_type !== 'LIST') {
    const isUnwrapped = node.repetition_type === 'REPEATED' && node.children.length === 1
    return { ...own, type: 'struct', children: node.children.map((child) => fieldOf(child)), isUnwrapped }
  }
  const [only, second] = inner.children
  const isNamedElement = inner.name === 'array' || inner.name === `${node.name}_tuple`
  const isWrapper = only && !second && only.repetition_type !== 'REPEATED' && !isNamedElement
  return {
    ...own,
    type: 'list',
    children: [named('element', isWrapper ? fieldOf(only) : fieldOf(inner, false))],
  }
}

const lacksIds = ({ type, children }: FileField): boolean =>
  children.some((child) => (type === 'struct' && child.id === undefined) || lacksIds(child))

/** `mapping` is that of the field's children. */
function withIds(parent: FileField, mapping: readonly MappedField[] | undefined): FileField {
  const children = parent.children.map((child) => {
    const mapped = mapping?.find((each) =>
      child.id === undefined || parent.type !== 'struct'
        ? each.names.includes(child.name)
        : each['field-id'] === child.id,
    )
    const id = child.id ?? mapped?.['field-id'] ?? undefined
    return withIds({ ...child, id }, mapping && (mapped?.fields ?? []))
  })
  const ids = children.flatMap(({ id }) => id ?? [])
  if (parent.type === 'struct' && ids.length === 0 && !mapping) return { ...parent, type: WITHOUT_IDS }
  if (new Set(ids).size < ids.length) throw unreadable('one of its files has two columns with one field id')
  return { ...parent, children }
}

// A rewritten file's statistics, from those that DuckDB took while writing it. Spark answers `min`, `max` and
// `count` from them, so each is exact or absent.
import { baseType, type Column } from '../../policy/table/columns.ts'
import { fieldsOf, isField, isRepeated } from '../../policy/table/fields.ts'
import { duckdb, storedName, typeOf } from '../../sql/duckdb.ts'
import type { ColumnStats } from '../model.ts'
import { bigEndian, shortestBytes } from '../source/values.ts'
import type { Database } from './database.ts'

export interface CopyResult {
  readonly count: bigint
  readonly file_size_bytes: bigint
  readonly leaves: readonly {
    readonly path: string
    readonly nulls: string | null
    readonly min: Uint8Array | null
    readonly max: Uint8Array | null
  }[]
}

/** Makes a `COPY … (RETURN_STATS)` answer with a `CopyResult`. */
export const withResult = (copy: string): string =>
  `WITH written AS (${copy})
   SELECT count, file_size_bytes, list_transform(map_entries(column_statistics), lambda leaf: {
     path: leaf.key, nulls: leaf.value['null_count'], min: encode(leaf.value['min']), max: encode(leaf.value['max'])
   }) AS leaves FROM written`

export async function columnStats(
  database: Database,
  columns: readonly Column[],
  { leaves }: CopyResult,
): Promise<ColumnStats[]> {
  const byPath = new Map(leaves.map((leaf) => [leaf.path, leaf]))
  const stats: ColumnStats[] = []
  for (const column of [...columns, ...fieldsOf(columns)]) {
    if (typeof column.type !== 'string' || isRepeated(column)) continue
    const { nulls, min, max } = byPath.get(quotedPath(column)) ?? {}
    const texts = min && max && [min, max].map((bytes) => Buffer.from(bytes).toString())
    const [lower, upper] = texts ? await encode(database, column, texts) : []
    stats.push({
      id: column.id,
      ...(nulls && { nulls: Number(nulls) }),
      ...(lower && upper && { lower: lower.toString('hex'), upper: upper.toString('hex') }),
    })
  }
  return stats
}

const quotedPath = (column: Column): string =>
  `${isField(column) ? `${quotedPath(column.parent)}.` : ''}"${storedName(column)}"`

/** From DuckDB's text to Iceberg's binary single values. DuckDB has already cut long strings to valid bounds. */
async function encode(database: Database, column: Column, bounds: string[]): Promise<Buffer[]> {
  const base = baseType(column.type)
  const littleEndian = (value: bigint) =>
    bigEndian(value, base === 'int' || base === 'date' ? 4 : 8).reverse()
  if (base === 'string') return bounds.map((text) => Buffer.from(text))
  if (base === 'decimal') return bounds.map((text) => shortestBytes(BigInt(text.replace('.', ''))))
  if (base === 'boolean') return bounds.map((text) => Buffer.of(/^(1|true)$/.test(text) ? 1 : 0))
  if (base === 'int' || base === 'long') return bounds.map((text) => littleEndian(BigInt(text)))
  if (base === 'date' || base.startsWith('time'))
    return (await sinceEpoch(database, column, bounds)).map(littleEndian)
  return []
}

/** DuckDB alone reads its own text right for every year. It has no number for what it takes to be infinity. */
async function sinceEpoch(database: Database, column: Column, texts: string[]): Promise<bigint[]> {
  const base = baseType(column.type)
  const numbers = texts.map((text) => {
    const value = `TRY_CAST(${duckdb.text(text)} AS ${typeOf(column)})`
    return base === 'date'
      ? `${value} - DATE '1970-01-01'`
      : `epoch_${base.endsWith('_ns') ? 'ns' : 'us'}(${value})`
  })
  if (texts.some((text) => text.endsWith('infinity'))) return []
  const [row] = await database.query<{ numbers: (bigint | null)[] }>(
    `SELECT [${numbers.join(', ')}] AS numbers`,
  )
  return row?.numbers.filter((number) => number !== null) ?? []
}

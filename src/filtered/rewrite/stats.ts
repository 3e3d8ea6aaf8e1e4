// A rewritten file's statistics, from those that DuckDB took while writing it. Spark answers `min`, `max` and
// `count` from them, so each is exact or absent. A plan relies on them to prune whatever a source's bounds do.
import { baseType, type Column } from '../../policy/table/columns.ts'
import { fieldsOf, isField, isRepeated } from '../../policy/table/fields.ts'
import { duckdb, storedName, typeOf } from '../../sql/duckdb.ts'
import { type ColumnStats, EXACT_TEXT_BYTES } from '../model.ts'
import { bigEndian, shortestBytes } from '../source/values.ts'
import type { Database } from './database.ts'
import { OUTPUT } from './job.ts'
import { isBounded } from './types.ts'

export interface CopyResult {
  readonly count: bigint
  readonly file_size_bytes: bigint
  readonly leaves: readonly {
    readonly path: string
    readonly nulls: string | null
    readonly min: Uint8Array | null
    readonly max: Uint8Array | null
    readonly isMaxExact: boolean | null
  }[]
}

/** Makes a `COPY … (RETURN_STATS)` answer with a `CopyResult`. */
export const withResult = (copy: string): string =>
  `WITH written AS (${copy})
   SELECT count, file_size_bytes, list_transform(map_entries(column_statistics), lambda leaf: {
     path: leaf.key, nulls: leaf.value['null_count'], min: encode(leaf.value['min']), max: encode(leaf.value['max']),
     isMaxExact: leaf.value['max_is_exact'] = 'true'
   }) AS leaves FROM written`

export async function columnStats(
  database: Database,
  columns: readonly Column[],
  { count, leaves }: CopyResult,
): Promise<ColumnStats[]> {
  const byPath = new Map(leaves.map((leaf) => [leaf.path, leaf]))
  const stats: ColumnStats[] = []
  for (const column of [...columns, ...fieldsOf(columns)]) {
    if (typeof column.type !== 'string' || isRepeated(column)) continue
    const { nulls, min, max, isMaxExact } = byPath.get(quotedPath(column)) ?? {}
    // DuckDB gives no bounds if one row group is all NULL, and cuts long text back to its last ASCII character.
    const isTight = min && max && (isMaxExact || max.length > EXACT_TEXT_BYTES)
    const hasBounds = isBounded(column) && nulls !== String(count)
    const texts = hasBounds && (isTight ? [min, max].map(textOf) : await readBounds(database, column))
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

const textOf = (bytes: Uint8Array): string => Buffer.from(bytes).toString()

const START = new RegExp(`^.{0,${EXACT_TEXT_BYTES + 1}}`, 'su')
/** All that must be exact, and on to a character that has a next one. */
const RAISABLE = new RegExp(`^(.{${EXACT_TEXT_BYTES},}?)([^\\u{d7ff}\\u{10ffff}])`, 'su')

async function readBounds(database: Database, column: Column): Promise<string[]> {
  const value = `"_".${quotedPath(column)}`
  const [row] = await database.query<{ bounds: Uint8Array[] }>(
    `SELECT [encode(min(${value})::VARCHAR), encode(max(${value})::VARCHAR)] AS bounds FROM '${OUTPUT}' AS "_"`,
  )
  const [min = '', max = ''] = row?.bounds.map(textOf) ?? []
  const [, kept, last] = RAISABLE.exec(max) ?? []
  const code = last?.codePointAt(0)
  return [START.exec(min)?.[0] ?? '', code === undefined ? max : kept + String.fromCodePoint(code + 1)]
}

/** From DuckDB's text to Iceberg's binary single values. */
async function encode(database: Database, column: Column, bounds: string[]): Promise<Buffer[]> {
  const base = baseType(column.type)
  const littleEndian = (value: bigint) =>
    bigEndian(value, base === 'int' || base === 'date' ? 4 : 8).reverse()
  if (base === 'string') return bounds.map((text) => Buffer.from(text))
  if (base === 'decimal') return bounds.map((text) => shortestBytes(BigInt(text.replace('.', ''))))
  if (base === 'boolean') return bounds.map((text) => Buffer.of(/^(1|true)$/.test(text) ? 1 : 0))
  if (base === 'int' || base === 'long') return bounds.map((text) => littleEndian(BigInt(text)))
  return (await sinceEpoch(database, column, bounds)).map(littleEndian)
}

/** DuckDB alone reads its own text right for every year. It takes a type's greatest number for infinity. */
async function sinceEpoch(database: Database, column: Column, texts: string[]): Promise<bigint[]> {
  const base = baseType(column.type)
  const greatest = 2n ** (base === 'date' ? 31n : 63n) - 1n
  const numbers = texts.map((text) => {
    if (text.endsWith('infinity')) return `CAST(${text.replace('infinity', String(greatest))} AS BIGINT)`
    const value = `TRY_CAST(${duckdb.text(text)} AS ${typeOf(column)})`
    return base === 'date'
      ? `${value} - DATE '1970-01-01'`
      : `epoch_${base.endsWith('_ns') ? 'ns' : 'us'}(${value})`
  })
  const [row] = await database.query<{ numbers: (bigint | null)[] }>(
    `SELECT [${numbers.join(', ')}] AS numbers`,
  )
  return row?.numbers.filter((number) => number !== null) ?? []
}

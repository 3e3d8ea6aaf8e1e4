// A rewritten file's statistics, from those that DuckDB took while writing it. Spark answers `min`, `max` and
// `count` from them, so each is exact or absent.
import { baseType, type Column } from '../../policy/table/columns.ts'
import { fieldsOf, isField, isRepeated } from '../../policy/table/fields.ts'
import { duckdb, storedName, typeOf } from '../../sql/duckdb.ts'
import type { ColumnStats } from '../model.ts'
import type { Database } from './database.ts'

type Entries<Value> = readonly { readonly key: string; readonly value: Value }[]

/** What `COPY … (RETURN_STATS)` answers. */
export interface CopyResult {
  readonly count: bigint
  readonly file_size_bytes: bigint
  readonly column_statistics: Entries<Entries<string>>
}

/** For each type that Iceberg stores as an integer: its bytes, and the SQL that gives it. */
const INTEGERS: Readonly<Record<string, [bytes: number, sql: (value: string) => string]>> = {
  boolean: [1, (value) => value],
  int: [4, (value) => value],
  long: [8, (value) => value],
  date: [4, (value) => `${value} - DATE '1970-01-01'`],
  time: [8, (value) => `epoch_us(${value})`],
  timestamp: [8, (value) => `epoch_us(${value})`],
  timestamptz: [8, (value) => `epoch_us(${value})`],
  timestamp_ns: [8, (value) => `epoch_ns(${value})`],
  timestamptz_ns: [8, (value) => `epoch_ns(${value})`],
}

export async function columnStats(
  database: Database,
  columns: readonly Column[],
  { column_statistics }: CopyResult,
): Promise<ColumnStats[]> {
  const byPath = new Map(column_statistics.map(({ key, value }) => [key, value]))
  const measured = [...columns, ...fieldsOf(columns)]
    .filter((column) => typeof column.type === 'string' && !isRepeated(column))
    .map((column) => {
      const stat = (name: string) => byPath.get(quotedPath(column))?.find(({ key }) => key === name)?.value
      return { column, nulls: stat('null_count'), bounds: [stat('min'), stat('max')] }
    })
  const integers = measured.map(({ column, bounds }) => `[${bounds.map((text) => integerSql(text, column))}]`)
  const [row] = await database.query<{ bounds: (bigint | null)[][] }>(`SELECT [${integers}] AS bounds`)
  return measured.map(({ column, nulls, bounds }, index) => {
    const [lower, upper] = bounds.map((text, end) => encode(column, text, row?.bounds[index]?.[end] ?? null))
    return {
      id: column.id,
      ...(nulls !== undefined && { nulls: Number(nulls) }),
      ...(lower && upper && { lower: lower.toString('hex'), upper: upper.toString('hex') }),
    }
  })
}

const quotedPath = (column: Column): string =>
  `${isField(column) ? `${quotedPath(column.parent)}.` : ''}"${storedName(column)}"`

/** DuckDB gives bounds as text, which it alone reads right for every year. */
function integerSql(text: string | undefined, column: Column): string {
  const [, sql] = INTEGERS[baseType(column.type)] ?? []
  if (!sql || text === undefined || text.endsWith('infinity')) return 'CAST(NULL AS BIGINT)'
  return `CAST(${sql(`TRY_CAST(${duckdb.text(text)} AS ${typeOf(column)})`)} AS BIGINT)`
}

/** "Binary single-value serialization" in Iceberg's spec. DuckDB has cut long strings to valid bounds. */
function encode({ type }: Column, text: string | undefined, integer: bigint | null): Buffer | undefined {
  const base = baseType(type)
  if (text === undefined) return undefined
  if (base === 'string') return Buffer.from(text)
  if (base === 'decimal') return shortestBytes(BigInt(text.replace('.', '')))
  const [bytes] = INTEGERS[base] ?? []
  return bytes && integer !== null ? bigEndian(integer, bytes).reverse() : undefined
}

const bigEndian = (value: bigint, bytes: number): Buffer =>
  Buffer.from(
    BigInt.asUintN(8 * bytes, value)
      .toString(16)
      .padStart(2 * bytes, '0'),
    'hex',
  )

function shortestBytes(value: bigint): Buffer {
  let bytes = 1
  while (BigInt.asIntN(8 * bytes, value) !== value) bytes++
  return bigEndian(value, bytes)
}

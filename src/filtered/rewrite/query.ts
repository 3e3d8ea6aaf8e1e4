// The statement that rewrites a file: deletes, then the filters on raw values, then masks.
import { inputsOf } from '../../policy/bind-mask.ts'
import { conditionsOf } from '../../policy/filter/tree.ts'
import type { Column } from '../../policy/table/columns.ts'
import { childrenOf } from '../../policy/table/fields.ts'
import { renderCondition } from '../../sql/conditions.ts'
import { aliasOf, duckdb, storedName } from '../../sql/duckdb.ts'
import { renderMask } from '../../sql/rebuild.ts'
import type { Predicate } from '../model.ts'
import type { DeletedKeys } from './deletes.ts'
import { type Job, OUTPUT } from './job.ts'
import type { ParquetFile } from './parquet-file.ts'
import { ColumnReader } from './read-column.ts'
import { checkRequired } from './required.ts'

// Every reader has version 1's encodings. Zstandard's fastest level takes a tenth longer to write than Snappy, for
// about half the bytes to hash, keep and serve, and decodes as fast. A row group is held in memory until it is full.
// DuckDB fills a dictionary for every column before it gives up on one, so a small limit saves a tenth of the time.
const FORMAT = `FORMAT parquet, PARQUET_VERSION v1, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 122880,
  ROW_GROUP_SIZE_BYTES '32MB', DICTIONARY_SIZE_LIMIT 1024, WRITE_BLOOM_FILTER false, RETURN_STATS`

export interface Deletes {
  readonly keys: readonly DeletedKeys[]
  /** Whether the statement takes `$deleted`: see `deletedPositions`. */
  readonly hasPositions: boolean
}

export function rewriteSql({ task, schema, projection }: Job, file: ParquetFile, deletes: Deletes): string {
  const { columns, filters } = projection
  const needed = [
    ...deletes.keys.flatMap((keys) => keys.columns),
    ...(filters || []).flatMap(conditionsOf).map(({ column }) => column),
    ...columns.flatMap(({ column, mask }) => [column, ...(mask ? inputsOf(mask, column) : [])]),
  ]
  const reader = new ColumnReader(file, task.constants, schema.defaults)
  const raw = new Map(needed.map((column) => [column.id, `${reader.read(column)} AS ${aliasOf(column)}`]))
  const shown = columns.map(({ column, mask }) => {
    const value = mask ? renderMask(duckdb, mask, column).sql : aliasOf(column)
    return `${checkRequired(value, column, mask)} AS "${storedName(column)}"`
  })
  const isLive = deletes.hasPositions
    ? 'get_bit(CAST($deleted AS BIT), CAST(file_row_number AS INTEGER)) = 0'
    : 'TRUE'
  return `COPY (
    SELECT ${shown.join(', ')}
    FROM (SELECT ${[...raw.values()].join(', ')} FROM ${file.scan} WHERE ${isLive}) AS raw
    ${deletes.keys.map(withoutKeys).join(' ')}
    WHERE ${filters ? ['TRUE', ...filters.map(filterSql)].join(' AND ') : 'FALSE'}
  ) TO '${OUTPUT}' (${FORMAT}, FIELD_IDS {${columns.map(({ column }) => fieldIds(column)).join(', ')}})`
}

function withoutKeys({ table, columns }: DeletedKeys): string {
  const matches = columns.map(aliasOf).map((key) => `raw.${key} IS NOT DISTINCT FROM ${table}.${key}`)
  return `ANTI JOIN ${table} ON ${matches.join(' AND ')}`
}

function filterSql(filter: Predicate): string {
  if (!('operands' in filter)) return `(${renderCondition(duckdb, filter)})`
  return `(${filter.operands.map(filterSql).join(` ${filter.op.toUpperCase()} `)})`
}

function fieldIds(column: Column): string {
  const members = [`__duckdb_field_id: ${column.id}`, ...childrenOf(column).map(fieldIds)]
  return `'${storedName(column)}': {${members.join(', ')}}`
}

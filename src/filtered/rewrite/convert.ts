// From the type in which a file stores a primitive to its column's. Only what keeps the value is allowed.
import { baseType, type Column } from '../../policy/table/columns.ts'
import { typeOf } from '../../sql/duckdb.ts'

const INTEGER = /^U?(TINYINT|SMALLINT|INTEGER|BIGINT)$/
const MICROS = /^TIMESTAMP( WITH TIME ZONE)?$/
const NANOS = /^TIMESTAMP(TZ)?_NS$/

/** The stored types whose cast either keeps the value or fails. */
const CASTS: Readonly<Record<string, RegExp>> = {
  int: INTEGER,
  long: INTEGER,
  double: /^FLOAT$/,
  uuid: /^BLOB$/,
  string: /^JSON$/,
  time: /^TIME WITH TIME ZONE$/,
  timestamp: /^(DATE|INT96)$/,
  timestamp_ns: /^(DATE|TIMESTAMP|TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ_NS)$/,
  timestamptz_ns: /^(TIMESTAMP|TIMESTAMP WITH TIME ZONE|TIMESTAMP_NS)$/,
}

/** The SQL of `value` in the column's type, or undefined if `stored` cannot stand for that type. */
export function convert(raw: string, stored: string, column: Column): string | undefined {
  const [base, type] = [baseType(column.type), typeOf(column)]
  if (stored.replace(' WITH TIME ZONE', 'TZ') === type) return raw
  const value = /^(DATE|TIMESTAMP)/.test(stored) ? finite(raw) : raw
  const isSameScale = base === 'decimal' && stored.split(',')[1] === type.split(',')[1]
  if (isSameScale || CASTS[base]?.test(stored) || stored === '"NULL"') return `CAST(${value} AS ${type})`
  if (type === 'VARCHAR' && stored === 'BLOB') return `decode(${value})`
  if (type === 'BLOB' && stored === 'VARCHAR') return `encode(${value})`
  if (base !== 'timestamp' && base !== 'timestamptz') return undefined
  if (MICROS.test(stored) || stored === 'INT96') return `make_${base}(epoch_us(${value}))`
  if (!NANOS.test(stored)) return undefined
  const nanos = `epoch_ns(${value})`
  return `make_${base}(IF(${nanos} % 1000 <> 0, error('a timestamp has nanoseconds'), ${nanos} // 1000))`
}

/** DuckDB takes a type's extreme numbers for infinity, and converts that to NULL or to another time. */
const finite = (time: string) =>
  `IF(${time} IN ('infinity', '-infinity'), error('a time is out of range'), ${time})`

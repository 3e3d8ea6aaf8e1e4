// What is known of one column's values in some rows. Each member errs towards "it may be there".
import { baseType, type Column } from '../../policy/table/columns.ts'
import { isField } from '../../policy/table/fields.ts'
import type { ColumnStats } from '../model.ts'
import { compare, fromBound, isFloating, type Value } from './values.ts'

export interface Bounds {
  /** Inclusive, and not always a value that occurs: those of text are cut short. */
  readonly lower?: Value
  readonly upper?: Value
}

export interface Range extends Bounds {
  readonly mayHaveNull: boolean
  readonly mayHaveNaN: boolean
  /** Anything but NULL and NaN. The bounds are about these values. */
  readonly mayHaveValue: boolean
  /** A further test of one value, for a bucket. */
  readonly admits?: (value: Value) => boolean
}

export const ANYTHING: Range = { mayHaveNull: true, mayHaveNaN: true, mayHaveValue: true }

/** A column without statistics may be missing from the file, and then has its default, so nothing is known. */
export function rangeOfStats(column: Column, rows: number, stats: ColumnStats | undefined): Range {
  if (!stats || typeof column.type !== 'string' || rows < 0) return ANYTHING
  const base = baseType(column.type)
  const { nulls = 0, nans = 0 } = stats
  return {
    // Some writers do not count a field as null where its struct is.
    mayHaveNull: stats.nulls !== 0 || isField(column),
    mayHaveNaN: isFloating(base) && stats.nans !== 0 && nulls !== rows,
    mayHaveValue: nulls + nans !== rows,
    ...trustedBounds(fromBound(stats.lower, base), fromBound(stats.upper, base), base),
  }
}

export function trustedBounds(lower: Value | undefined, upper: Value | undefined, base: string): Bounds {
  // Old writers let a NaN into the bounds, which spoils both.
  if (Number.isNaN(lower) || Number.isNaN(upper)) return {}
  const order = lower === undefined || upper === undefined ? -1 : compare(lower, upper)
  // Java orders uuids as two signed numbers, and Parquet as bytes.
  return order > 0 || (base === 'uuid' && order !== 0) ? {} : { lower, upper }
}

/** Whether a value may be in both, where NULL equals NULL and NaN equals NaN, as for an equality delete. */
export function mayOverlap(a: Range, b: Range): boolean {
  if ((a.mayHaveNull && b.mayHaveNull) || (a.mayHaveNaN && b.mayHaveNaN)) return true
  const isBefore = ({ upper }: Range, { lower }: Range) =>
    upper !== undefined && lower !== undefined && compare(upper, lower) < 0
  return a.mayHaveValue && b.mayHaveValue && !isBefore(a, b) && !isBefore(b, a)
}

import { UNIT_SEPARATOR } from '../iceberg/names.ts'
import type { Dialect } from '../upstream/dialect.ts'

/**
 * Holdfast advertises no separator, but a running job may have the upstream's, which the upstream honours too.
 * An engine that has checked its user against a name gets no such reading of it, unless it sees the same levels.
 */
export function splitNamespace(decoded: string, { separator }: Dialect, isCheckedByName = false): string[] {
  const isHonoured = !decoded.includes(UNIT_SEPARATOR) && (!isCheckedByName || separator === '.')
  return decoded.split(isHonoured ? separator : UNIT_SEPARATOR)
}

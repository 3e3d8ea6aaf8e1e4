// Named masks give the values of Iceberg's read-restrictions actions; substring and concat those of Paimon.

import type { ValueMask } from '../policy/bind-mask.ts'
import type { Column } from '../policy/table/columns.ts'
import type { Dialect, Reference } from './dialect.ts'
import { referenceTo } from './references.ts'

export function renderValueMask(dialect: Dialect, mask: ValueMask, column: Column, own: Reference): string {
  switch (mask.type) {
    case 'nullify':
      return dialect.nullOf(column, own)
    case 'constant':
      return dialect.literal(mask.value, column, own)
    case 'column':
      return referenceTo(dialect, mask.column)
    case 'hash':
      return dialect.hash(own(), column)
    case 'year':
    case 'month':
      return dialect.truncate(mask.type, own(), column)
    case 'redact':
      return redact(dialect, own())
    case 'first4':
      return dialect.concat([`substr(${own()}, 1, 4)`, redact(dialect, `substr(${own()}, 5)`)])
    case 'last4': {
      const hidden = `greatest(${dialect.length(own())} - 4, 0)`
      return dialect.concat([
        redact(dialect, `substr(${own()}, 1, ${hidden})`),
        `substr(${own()}, ${hidden} + 1)`,
      ])
    }
    case 'substring':
      return substring(dialect, own(), mask.start, mask.length)
    case 'concat': {
      const parts = mask.parts.map((part) =>
        typeof part === 'string' ? dialect.text(part) : referenceTo(dialect, part),
      )
      if (mask.separator !== undefined)
        return `concat_ws(${dialect.text(mask.separator)}, ${parts.join(', ')})`
      return parts.length > 1 ? dialect.concat(parts) : parts.join()
    }
  }
}

const redact = ({ replaceAll = '' }: Dialect, value: string): string =>
  `regexp_replace(regexp_replace(${value}, '[^0-9(),.@-]', 'x'${replaceAll}), '[0-9]', 'n'${replaceAll})`

/** Engines disagree on a start of 0 or before the text, so they only ever see a positive one. */
function substring(dialect: Dialect, value: string, start: number, length: number): string {
  if (start >= 0) return `substr(${value}, ${Math.max(start, 1)}, ${length})`
  const offset = `${dialect.length(value)} - ${-start}`
  return `substr(${value}, greatest(${offset}, 0) + 1, greatest(least(${offset}, 0) + ${length}, 0))`
}

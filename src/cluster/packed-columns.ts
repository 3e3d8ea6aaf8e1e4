import { LRUCache } from 'lru-cache'
import type { Column } from '../policy/table/columns.ts'

/** A table's columns, in a third of the memory. Many tables share a `shape`. */
export interface PackedColumns {
  readonly shape: readonly Omit<Column, 'name'>[]
  readonly names: string
}

/** Enough for the tables that are in use at one time. */
const UNPACKED_COLUMNS = 50_000
const SHARED_PARTS = 20_000
const SEPARATOR = '\0'

export class ColumnPacker {
  private readonly parts = new LRUCache<string, Omit<Column, 'name'>>({ max: SHARED_PARTS })
  private readonly shapes = new LRUCache<string, PackedColumns['shape']>({
    maxSize: UNPACKED_COLUMNS,
    sizeCalculation: sizeOf,
  })
  private readonly unpacked = new LRUCache<PackedColumns, readonly Column[]>({
    maxSize: UNPACKED_COLUMNS,
    sizeCalculation: sizeOf,
  })

  /** Undefined if a name has the separator in it. */
  pack(columns: readonly Column[]): PackedColumns | undefined {
    if (columns.some(({ name }) => name.includes(SEPARATOR))) return undefined
    const keys = columns.map(({ id, required, type }) => JSON.stringify([id, required, type]))
    const key = keys.join()
    const shape =
      this.shapes.get(key) ??
      columns.map(({ id, required, type }, index) =>
        shared(this.parts, keys[index] ?? '', { id, required, type }),
      )
    this.shapes.set(key, shape)
    return { shape, names: columns.map(({ name }) => name).join(SEPARATOR) }
  }

  unpack(packed: PackedColumns): readonly Column[] {
    const known = this.unpacked.get(packed)
    if (known) return known
    const names = packed.names.split(SEPARATOR)
    const columns = packed.shape.map(({ id, required, type }, index) => ({
      id,
      name: names[index] ?? '',
      required,
      type,
    }))
    this.unpacked.set(packed, columns)
    return columns
  }
}

const sizeOf = ({ length }: readonly unknown[]): number => length + 1

export function shared<Value extends {}>(recent: LRUCache<string, Value>, key: string, value: Value): Value {
  const known = recent.get(key)
  if (known === undefined) recent.set(key, value)
  return known ?? value
}

// One partition spec, bound to the table's columns.
import { baseType, type Column } from '../../policy/table/columns.ts'
import type { FieldValues } from '../model.ts'
import type { AvroRecord } from './avro-types.ts'
import type { PartitionSummary } from './manifests.ts'
import type { SourceTable } from './metadata.ts'
import { ANYTHING, type Range, trustedBounds } from './ranges.ts'
import { type Transform, transformOf } from './transforms.ts'
import { fromAvro, fromBound, isFloating, toJson, type Value } from './values.ts'

interface BoundField {
  readonly key: keyof AvroRecord
  readonly name: string
  /** Where a manifest list has its summary. */
  readonly index: number
  readonly source: Column | undefined
  readonly transform: Transform | undefined
}

const ONLY_NULL: Range = { mayHaveNull: true, mayHaveNaN: false, mayHaveValue: false }
const ONLY_NAN: Range = { mayHaveNull: false, mayHaveNaN: true, mayHaveValue: false }

/** Its methods throw plain errors for a partition that does not fit it. */
export class Spec {
  /** Without the `void` ones, which are what format version 1 leaves of a dropped field. */
  private readonly fields: readonly BoundField[]
  private readonly width: number

  constructor(
    table: SourceTable,
    private readonly id: number,
  ) {
    const fields = table.specs.get(id)
    if (!fields) throw new Error(`the table has no partition spec ${id}`)
    this.width = fields.length
    this.fields = fields.flatMap(({ id, sourceId, transform: name }, index): BoundField | [] => {
      const source = sourceId === undefined ? undefined : table.fieldOf(sourceId)
      const transform = source && transformOf(name, baseType(source.type))
      return name === 'void' ? [] : { key: `f${id}`, name, index, source, transform }
    })
  }

  get isUnpartitioned(): boolean {
    return this.fields.length === 0
  }

  /** Equal for the files of one partition, even if its column was promoted between their writes. */
  keyOf(partition: AvroRecord): string {
    const texts = this.fields.map((field) => {
      const value = valueIn(partition, field) ?? partition[field.key]
      if (value instanceof Uint8Array) return Buffer.from(value).toString('hex')
      return value === null ? null : Object.is(value, -0) ? '-0' : String(value)
    })
    return JSON.stringify([this.id, texts])
  }

  constantsOf(partition: AvroRecord): FieldValues {
    const constants: Record<number, string> = {}
    for (const field of this.fields) {
      if (field.name !== 'identity' || !field.source) continue
      const value = valueIn(partition, field)
      if (value === undefined) throw new Error(`partition field ${field.key} is not of its column's type`)
      constants[field.source.id] = value === null ? 'null' : toJson(value, field.source.type)
    }
    return constants
  }

  rangesInFile(column: Column, partition: AvroRecord): Range[] {
    return this.fieldsFrom(column).map((field) => {
      const value = valueIn(partition, field)
      if (value === undefined) return ANYTHING
      if (value === null) return ONLY_NULL
      if (Number.isNaN(value)) return ONLY_NAN
      const bounds = field.transform.invert({ lower: value, upper: value })
      return { mayHaveNull: false, mayHaveNaN: false, mayHaveValue: true, ...bounds }
    })
  }

  rangesInManifest(column: Column, summaries: readonly PartitionSummary[] = []): Range[] {
    if (summaries.length !== this.width) return []
    return this.fieldsFrom(column).map(({ index, transform }) => {
      const { hasNull, hasNaN, lower, upper } = summaries[index] as PartitionSummary
      const base = transform.result
      return {
        mayHaveNull: hasNull,
        mayHaveNaN: hasNaN && isFloating(base),
        // Bounds are optional, so their absence does not show that every value is null.
        mayHaveValue: true,
        ...transform.invert(trustedBounds(fromBound(lower, base), fromBound(upper, base), base)),
      }
    })
  }

  private fieldsFrom({ id }: Column) {
    return this.fields.filter(
      (field): field is BoundField & { transform: Transform } =>
        field.source?.id === id && field.transform !== undefined,
    )
  }
}

function valueIn(partition: AvroRecord, { key, transform }: BoundField): Value | null | undefined {
  const written = partition[key]
  if (written === undefined) throw new Error(`a partition lacks its field ${key}`)
  return written === null ? null : transform && fromAvro(written, transform.result)
}

// The SQL that reads a table's column from a file, by "Column Projection" in Iceberg's spec. Only ids count.
import { baseType, type Column, typeName } from '../../policy/table/columns.ts'
import { childrenOf, isField } from '../../policy/table/fields.ts'
import { storedName, structOf, typeOf } from '../../sql/duckdb.ts'
import type { FieldValues } from '../model.ts'
import { unreadable, unsupported } from '../source/refusals.ts'
import { convert } from './convert.ts'
import { columnAt, type FileField, type ParquetFile } from './parquet-file.ts'
import { singleValueSql } from './single-value.ts'
import { whyUnsupported } from './types.ts'

/** A value in the file, and the SQL that reads it as it is stored. */
interface Stored {
  readonly field: FileField
  readonly sql: string
}

export class ColumnReader {
  constructor(
    private readonly file: ParquetFile,
    private readonly constants: FieldValues = {},
    private readonly defaults: FieldValues = {},
  ) {}

  /** `column` may be a field of a struct, whose other fields are then not read. */
  read(column: Column): string {
    const why = whyUnsupported(column)
    // It may be a hidden column that a filter or a delete reads, so its name is only for the log.
    if (why) throw unsupported('the type of a column that this read needs, such as variant or geometry', why)
    if (!isField(column)) return this.valueOf(column, this.find(column))
    const [parent, stored] = [this.find(column.parent), this.find(column)]
    if (!parent) return this.inAbsentStruct(column)
    const value = this.valueOf(column, stored)
    return stored && !(column.id in this.constants) ? value : `IF(${parent.sql} IS NULL, NULL, ${value})`
  }

  has(column: Column): boolean {
    return this.find(column) !== undefined
  }

  private find(column: Column): Stored | undefined {
    if (isField(column)) {
      const parent = this.find(column.parent)
      return parent && fieldIn(parent, column)
    }
    const index = this.file.columns.findIndex(({ id }) => id === column.id)
    const field = this.file.columns[index]
    return field && { field, sql: columnAt(index) }
  }

  /** The struct may have a default, which then holds the field's value. */
  private inAbsentStruct(column: Column): string {
    let sql = ''
    let outer = column
    while (isField(outer) && !this.has(outer.parent)) {
      sql = `."${storedName(outer)}"${sql}`
      outer = outer.parent
    }
    return outer.id in this.defaults ? `(${this.read(outer)})${sql}` : `CAST(NULL AS ${typeOf(column)})`
  }

  private valueOf(column: Column, stored: Stored | undefined): string {
    // Like Iceberg's Java readers, it takes a partition's value even if the file has the column.
    const constant = this.constants[column.id]
    if (constant !== undefined) return singleValueSql(constant, column, this.defaults)
    if (stored) return this.fromFile(column, stored)
    const initial = this.defaults[column.id]
    if (initial === undefined && column.required)
      throw unreadable('one of its files lacks a required column', `field ${column.id}`)
    return singleValueSql(initial ?? 'null', column, this.defaults)
  }

  private fromFile(column: Column, stored: Stored): string {
    const { field, sql } = stored
    if (typeof column.type === 'string') return convert(sql, field.type, column) ?? wrongType(column, field)
    if (field.type !== baseType(column.type)) return wrongType(column, field)
    return field.type === 'struct' ? this.struct(column, stored) : this.collection(column, stored)
  }

  private struct(column: Column, stored: Stored): string {
    const fields = childrenOf(column).map((child) => ({
      name: storedName(child),
      value: this.valueOf(child, fieldIn(stored, child)),
    }))
    const { field, sql } = stored
    if (field.isUnwrapped) return structOf(fields)
    const isUnchanged =
      fields.length === field.children.length &&
      fields.every(
        ({ name, value }, index) => name === field.children[index]?.name && value === extract(sql, index),
      )
    return isUnchanged ? sql : `IF(${sql} IS NULL, NULL, ${structOf(fields)})`
  }

  private collection(column: Column, { field, sql }: Stored): string {
    const lists = field.type === 'list' ? [sql] : [`map_keys(${sql})`, `map_values(${sql})`]
    const converted = childrenOf(column).map((child, index) => {
      const [list = sql, item = wrongType(column, field)] = [lists[index], field.children[index]]
      const value = this.fromFile(child, { field: item, sql: 'v' })
      return value === 'v' ? list : `list_transform(${list}, lambda v: ${value})`
    })
    if (converted.every((list, index) => list === lists[index])) return sql
    return field.type === 'list' ? converted.join() : `map(${converted.join(', ')})`
  }
}

const extract = (struct: string, index: number) => `struct_extract_at(${struct}, ${index + 1})`

function fieldIn(struct: Stored, column: Column): Stored | undefined {
  if (struct.field.type !== 'struct') return wrongType(column, struct.field)
  const index = struct.field.children.findIndex(({ id }) => id === column.id)
  const field = struct.field.children[index]
  return field && { field, sql: struct.field.isUnwrapped ? struct.sql : extract(struct.sql, index) }
}

function wrongType({ id, type }: Column, stored: FileField): never {
  const detail = `field ${id} is ${typeName(type)} in the table and ${stored.type} in the file`
  throw unreadable("one of its files has a column of another type than the table's", detail)
}

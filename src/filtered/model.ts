// What the parts of a filtered read hand to each other. All of it is plain data, since cache keys are made from it.
import type { BoundMask } from '../policy/bind-mask.ts'
import type { FilterTree } from '../policy/filter/tree.ts'
import type { Column } from '../policy/table/columns.ts'

/** Its values are canonical literals, with `current_user` and attributes filled in. */
export type Predicate = FilterTree<Column, string>

/** What one reader gets of a table. */
export interface Projection {
  /** All must hold, on raw values. `false` shows no row. */
  readonly filters: readonly Predicate[] | false
  /** The readable columns, in the table's order. */
  readonly columns: readonly { readonly column: Column; readonly mask: BoundMask | undefined }[]
}

/** By field id: the text of a value in Iceberg's JSON single-value form, which may be `null`. */
export type FieldValues = Readonly<Record<number, string>>

/** How a table's files are read, whichever snapshot they belong to. */
export interface ReadSchema {
  /** The current schema, with hidden columns. */
  readonly columns: readonly Column[]
  /** Each `initial-default`, of nested fields too. */
  readonly defaults: FieldValues
  /** The JSON in `schema.name-mapping.default`, for files without field ids. */
  readonly nameMapping: string | undefined
}

export interface SourceFile {
  /** As the manifest spells it. It may hold a partition's value, so it goes to the log and never to a reader. */
  readonly path: string
  readonly size: number
}

export type DeleteFile = SourceFile &
  (
    | { readonly kind: 'position' }
    /** Its columns may be fields of structs, and may have been dropped since. */
    | { readonly kind: 'equality'; readonly columns: readonly Column[] }
    /** A blob in a Puffin file. */
    | { readonly kind: 'vector'; readonly offset: number; readonly length: number }
  )

/** One Parquet data file, with all that it takes to read it. */
export interface ScanTask extends SourceFile {
  readonly rows: number
  /** The values of its identity partitions, by source field, which the file itself may lack. */
  readonly constants: FieldValues
  readonly deletes: readonly DeleteFile[]
}

/** A rewritten file's bounds compare with text of up to this many bytes just as its least and greatest values do. */
export const EXACT_TEXT_BYTES = 100

/** What is absent is unknown. Bounds are Iceberg's binary single values, in hex. */
export interface ColumnStats {
  readonly id: number
  readonly nulls?: number
  readonly nans?: number
  readonly lower?: string
  readonly upper?: string
}

export interface FileStats {
  readonly rows: number
  readonly columns: readonly ColumnStats[]
}

/** Copies a source file, or the part that a deletion vector takes, to a local path. */
export type Download = (file: SourceFile | DeleteFile, to: string) => Promise<void>

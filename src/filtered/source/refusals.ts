// These messages reach a restricted reader, so paths and libraries' texts go only into the cause.
import { HoldfastError, storeAway } from '../../errors.ts'

const ASK = "Holdfast's log has the details."

export const unreadable = (why: string, cause?: unknown): HoldfastError =>
  new HoldfastError('unreadable_table', `This table cannot be read: ${why}. ${ASK}`, { cause })

export const unsupported = (what: string, cause?: unknown): HoldfastError =>
  new HoldfastError(
    'unsupported_operation',
    `Filtered reads do not support ${what}. Read this table through an engine.`,
    { cause },
  )

export const at = (path: string, cause?: unknown): Error => new Error(`at ${path}`, { cause })

export const foreignFile = (path: string): HoldfastError =>
  unreadable("it names a file outside its own locations, or outside the catalog's storage", at(path))

export const missingFile = (path: string, cause: unknown): HoldfastError =>
  unreadable('one of its files is missing', at(path, cause))

export const deniedFile = (path: string, cause: unknown): HoldfastError =>
  unreadable('its storage does not let Holdfast open one of its files', at(path, cause))

export const wrongSize = (path: string): HoldfastError =>
  unreadable('one of its files is corrupt, or is not of the size that its manifest gives', at(path))

export const corruptManifest = (path: string, cause: unknown): HoldfastError =>
  cause instanceof HoldfastError ? cause : unreadable('one of its manifests is corrupt', at(path, cause))

export const hugeManifest = (cause: unknown): HoldfastError =>
  unreadable('one of its manifests is too large', cause)

export const storageAway = (path: string, cause: unknown): HoldfastError =>
  storeAway("The table's storage did not complete a request.", at(path, cause))

export const tooManyFiles = (): HoldfastError =>
  new HoldfastError(
    'scan_too_large',
    'This scan has too many files for a filtered read. Compact the table, or read it through an engine.',
  )

import type { SourceFile } from '../model.ts'
import type { Entry, ManifestFile } from './manifests.ts'
import type { Spec } from './partitions.ts'
import { at, unsupported } from './refusals.ts'

/** A manifest's entry, with what it inherits in one snapshot. */
export interface LiveFile {
  readonly entry: Entry
  readonly spec: Spec
  readonly sequence: bigint
  /** See `Spec.keyOf`. */
  readonly partitionKey: string
}

export function liveFile(entry: Entry, manifest: ManifestFile, spec: Spec): LiveFile {
  // Everything that was written in format version 1 has the number 0.
  const inherits = entry.isAdded || manifest.sequence === 0n
  const sequence = entry.sequence ?? (inherits ? manifest.sequence : undefined)
  if (sequence === undefined) throw new Error('an existing file has no sequence number')
  return { entry, spec, sequence, partitionKey: spec.keyOf(entry.partition) }
}

export function sourceFile(entry: Entry, format: 'PARQUET' | 'PUFFIN'): SourceFile {
  const { path, size, content } = entry
  if (entry.isEncrypted) throw unsupported('encrypted files', at(path))
  if (entry.format !== format) {
    const name = entry.format === 'ORC' ? 'ORC' : entry.format === 'AVRO' ? 'Avro' : 'non-Parquet'
    throw unsupported(`${name} ${content === 'data' ? 'data' : 'delete'} files`, at(path))
  }
  if (size < 0 || entry.rows < 0) throw new Error('a size or a count is negative')
  return { path, size }
}

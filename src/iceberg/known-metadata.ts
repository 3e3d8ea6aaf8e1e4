import { LRUCache } from 'lru-cache'
import type { TableFacts } from '../policy/table/tables.ts'

export interface Known {
  readonly bytes: Buffer
  readonly facts: TableFacts
}

const BUDGET_BYTES = 32 * 1024 * 1024
// The start of a table's metadata has its uuid and location.
const KEY_BYTES = 160
const ENTRY_OVERHEAD_BYTES = 4096

/**
 * Metadata that was read recently. Most loads find a table as it was, and comparing its bytes is far quicker
 * than scanning them. Every byte is compared, so a wrong guess costs time and nothing else.
 */
export class KnownMetadata {
  private readonly recent = new LRUCache<string, Known>({
    maxSize: BUDGET_BYTES,
    sizeCalculation: ({ bytes }) => bytes.length + ENTRY_OVERHEAD_BYTES,
  })

  /** The remembered metadata that `body` has at `start`, if it has any. */
  at(body: Buffer, start: number): Known | undefined {
    const known = this.recent.get(keyAt(body, start))
    return known?.bytes.equals(body.subarray(start, start + known.bytes.length)) ? known : undefined
  }

  remember(body: Buffer, start: number, metadata: Buffer, facts: TableFacts): void {
    // A copy, so that the credentials beside it are not kept.
    this.recent.set(keyAt(body, start), { bytes: Buffer.from(metadata), facts })
  }
}

/** The body's rough size tells a load of all snapshots from one of only the current ones. */
const keyAt = (body: Buffer, start: number): string =>
  `${body.length >> 12} ${body.toString('latin1', start, start + KEY_BYTES)}`

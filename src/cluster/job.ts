import type { Context } from './context.ts'

/** Work that each replica repeats in the background, from its start until it shuts down. */
export interface Job {
  readonly name: string
  /** The pause after each run. */
  readonly everyMs: number
  /** Should return soon after `context.closing` aborts: shutdown waits for it. */
  run(context: Context): Promise<void>
}

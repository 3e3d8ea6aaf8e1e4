import { type Deadline, pollUntil } from './wait.ts'

export type Unlock = () => Promise<void>

/**
 * Lines up changes to one name, so that they do not all ask the store and the upstream at once. No promise
 * rests on a lock: one can expire under a paused process, so the journal checks again.
 */
export interface Locks {
  /** Undefined if someone else has it. */
  tryLock(key: string): Promise<Unlock | undefined>
}

export class MemoryLocks implements Locks {
  private readonly held = new Set<string>()

  async tryLock(key: string): Promise<Unlock | undefined> {
    if (this.held.has(key)) return undefined
    this.held.add(key)
    return async () => void this.held.delete(key)
  }
}

/** Takes all the keys or none. The order is sorted, so that opposite renames cannot wait for each other. */
export async function lockAll(locks: Locks, keys: readonly string[], limit: Deadline) {
  const taken: Unlock[] = []
  const unlockAll = async () => void (await Promise.all(taken.map((unlock) => unlock())))
  for (const key of [...new Set(keys)].sort()) {
    const take = async () => {
      const unlock = await locks.tryLock(key)
      if (unlock) taken.push(unlock)
      return unlock !== undefined
    }
    if (!(await pollUntil(take, limit))) return void (await unlockAll())
  }
  return unlockAll
}

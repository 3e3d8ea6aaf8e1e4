// A claim keeps replicas from making the same entry at once. It only saves work: two entries for a key do no harm.
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import type { Log } from '../../log.ts'
import { claimPrefix, listClaims, newId } from './layout.ts'
import type { Store } from './store.ts'

const RENEWAL = 1500
const LAPSE = 6000
const LONGEST_PAUSE = 500

/** Runs `work` once no other replica has a claim on the key. */
export async function withClaim<Result>(
  store: Store,
  log: Log,
  { scope, key }: { scope: string; key: string },
  work: () => Promise<Result>,
): Promise<Result> {
  if (!store.isShared) return work()
  const prefix = claimPrefix(scope, key)
  const path = prefix + newId()
  const warn = (err: unknown) => log.warn({ err }, 'could not update a claim in the cache of filtered reads')
  const inTurn = pLimit(1)
  let timer: NodeJS.Timeout | undefined
  try {
    await acquire(store, prefix, path)
    timer = setInterval(() => {
      if (inTurn.activeCount === 0) inTurn(() => store.put(path, '')).catch(warn)
    }, RENEWAL).unref()
    return await work()
  } finally {
    clearInterval(timer)
    await inTurn(() => store.remove(path)).catch(warn)
  }
}

/** Each writes before it looks, so of two that come at once at least one sees the other and steps back. */
async function acquire(store: Store, prefix: string, path: string): Promise<void> {
  for (;;) {
    await store.put(path, '')
    if ((await listClaims(store, prefix)).every((claim) => claim.path === path)) return
    await store.remove(path)
    await untilReleased(store, prefix)
  }
}

/** A claim has lapsed if it is seen not to change for a while, which needs no agreement between clocks. */
async function untilReleased(store: Store, prefix: string): Promise<void> {
  const seen = new Map<string, { modified: number; since: number }>()
  for (let pause = 50; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    await sleep(Math.random() * pause)
    const now = performance.now()
    const claims = await listClaims(store, prefix)
    if (claims.length === 0) return
    for (const { path, modified } of claims) {
      const last = seen.get(path)
      if (last?.modified !== modified) seen.set(path, { modified, since: performance.now() })
      else if (now - last.since > LAPSE) await store.remove(path)
    }
  }
}

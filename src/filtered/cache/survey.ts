// Takes stock of the whole cache, and clears away the records that are no longer needed.
import { readAnnouncements, type Victim } from './evictions.ts'
import { LAST_USED, listClaims, listEntries, listFiles, madeAt } from './layout.ts'
import type { Pins } from './pins.ts'
import { getJson, mapLimited, type Store } from './store.ts'

const ABANDONED_CLAIM = 10 * 60_000

/** An entry with its file, or what is left of them. */
export interface Item extends Victim {
  readonly bytes: number
  readonly lastUsed: number
  readonly isPinned: boolean
  /** No finder would use it: it is a file without an entry, or the victim of an unfinished eviction. */
  readonly isWaste: boolean
}

/** Least recently used first. */
export async function survey(store: Store, pins: Pins): Promise<Item[]> {
  // Read first, so that a victim which is not listed afterwards is gone for good.
  const announcements = await readAnnouncements(store)
  const files = await listFiles(store, 'files/')
  const entries = await listEntries(store, 'entries/')
  const { pinned, found, lapsed } = await pins.survey()
  const noted = (await getJson<Record<string, number>>(store, LAST_USED)) ?? {}

  const announced = new Set(announcements.flatMap(({ ids }) => ids))
  const withEntry = new Set(entries.map(({ id }) => id))
  const items = new Map<string, Item>()
  for (const { scope, key, id, path, size } of [...entries, ...files]) {
    const { paths = [], bytes = 0 } = items.get(id) ?? {}
    items.set(id, {
      scope,
      key,
      id,
      paths: [...paths, path],
      bytes: bytes + size,
      lastUsed: Math.max(madeAt(id), noted[id] ?? 0, found.get(`${scope}/${key}`) ?? 0),
      isPinned: pinned.has(`${scope}/${key}`),
      isWaste: announced.has(id) || !withEntry.has(id),
    })
  }
  const sorted = [...items.values()].sort((a, b) => a.lastUsed - b.lastUsed)

  // Pins say when an entry was used, but do not last. If two replicas write this at once, only the order suffers.
  const reused = sorted.filter(({ id, lastUsed }) => lastUsed > madeAt(id))
  if (reused.some(({ id, lastUsed }) => noted[id] !== lastUsed)) {
    await store.put(
      LAST_USED,
      JSON.stringify(Object.fromEntries(reused.map((item) => [item.id, item.lastUsed]))),
    )
  }

  const finished = announcements.filter(({ ids }) => !ids.some((id) => items.has(id)))
  const claims = await listClaims(store, 'claims/')
  const abandoned = claims.filter(({ modified }) => modified < Date.now() - ABANDONED_CLAIM)
  const needless = [...lapsed, ...[...finished, ...abandoned].map(({ path }) => path)]
  await mapLimited(needless, (path) => store.remove(path))
  return sorted
}

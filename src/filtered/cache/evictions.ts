// How an eviction and a pin keep out of each other's way, with no lock and no timeout.
//
// An evictor announces its victims, and then reads the pins. A finder writes its pin, and then reads the
// announcements. So either the evictor sees the pin and spares the entry, or the finder sees the announcement
// and does not use the entry. An announcement stays until its evictor has finished or its victims are gone.
import { listEvictions, newId, type Version } from './layout.ts'
import type { Pins } from './pins.ts'
import { getJson, type Listed, mapLimited, type Store } from './store.ts'

export interface Victim extends Version {
  /** The entry's, and then its file's. */
  readonly paths: readonly string[]
}

export interface Announcement extends Listed {
  readonly ids: readonly string[]
}

export async function readAnnouncements(store: Store): Promise<Announcement[]> {
  return mapLimited(await listEvictions(store, 'evictions/'), async (object) => ({
    ...object,
    ids: (await getJson<string[]>(store, object.path)) ?? [],
  }))
}

/** Removes the victims that are not pinned, and returns those. */
export async function evict<Item extends Victim>(
  store: Store,
  pins: Pins,
  victims: readonly Item[],
): Promise<Item[]> {
  if (victims.length === 0) return []
  const announcement = `evictions/${newId()}`
  await store.put(announcement, JSON.stringify(victims.map(({ id }) => id)))
  const { pinned } = await pins.survey()
  const unpinned = victims.filter(({ scope, key }) => !pinned.has(`${scope}/${key}`))
  await mapLimited(unpinned, async ({ paths }) => {
    for (const path of paths) await store.remove(path)
  })
  // After a failure it stays, because a removal that seemed to fail may still arrive.
  await store.remove(announcement)
  return unpinned
}

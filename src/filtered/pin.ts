import type { Caller } from '../auth/authenticate.ts'
import type { FilteredTable } from './admit.ts'
import type { Pin } from './cache/cache.ts'
import type { Keys } from './keys.ts'

/** It is the user's and not one credential's, so that a refreshed credential keeps what the last one listed. */
export const pinFor = (keys: Keys, { actor }: Caller, { scope }: FilteredTable, until: number): Pin => ({
  scope,
  holder: keys.hash('holder', actor),
  until,
})

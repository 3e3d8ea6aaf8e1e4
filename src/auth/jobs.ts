import type { Metrics } from '../metrics.ts'
import type { Issuer } from './issuer.ts'

// A run only looks at the clock, unless the keys are due.
const CHECK_EVERY_MS = 1000

/** One for each issuer, so that a silent provider does not delay another's keys. */
export function keyJobs(issuers: readonly Issuer[], { staleKeys }: Metrics) {
  return issuers.map(({ keys, config: { issuer } }) => ({
    name: 'keys',
    everyMs: CHECK_EVERY_MS,
    run: () => keys.refresh().finally(() => staleKeys.set({ issuer }, keys.staleMs / 1000)),
  }))
}

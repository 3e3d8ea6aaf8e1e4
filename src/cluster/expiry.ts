// Decisions drop an allow at the instant that it expires. Feeds go by versions: one has the allows that expire after
// its own number, and no revision is below the clock. So any version that is taken after the instant will do.
import { noticed } from '../policy/change.ts'
import type { Context, Job } from './context.ts'
import type { Snapshot } from './snapshot.ts'

const INTERVAL_MS = 250

export const expiryJobs = (): Job[] => [{ name: 'expiry', everyMs: INTERVAL_MS, run: takeVersionIfDue }]

async function takeVersionIfDue({ ledger, replica }: Context): Promise<void> {
  if (!replica.isInTouch || !isDue(ledger.snapshot, Date.now())) return
  await ledger.write(noticed('expiry'), (draft) => {
    if (isDue(draft.snapshot, draft.now)) draft.takeVersion()
  })
}

function isDue({ expiries, version }: Snapshot, now: number): boolean {
  for (const time of expiries.values()) if (version < time && time <= now) return true
  return false
}

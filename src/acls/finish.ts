import { setTimeout as sleep } from 'node:timers/promises'
import { and, eq, isNotNull, or } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import { unavailable } from '../errors.ts'
import { aclJobs } from '../store/schema/acls.ts'
import { jobsOf } from './queue.ts'
import { drain } from './work.ts'

const POLL_MS = 50

/** Helps the workers until every job has been tried once. It does not wait for retries. */
export async function finishJobs(context: Context, target: AclTarget): Promise<void> {
  const isOpen = or(isNotNull(aclJobs.worker), and(eq(aclJobs.state, 'queued'), eq(aclJobs.attempts, 0)))
  for (; ; await sleep(POLL_MS)) {
    await drain(context, target)
    if ((await context.db.$count(aclJobs, and(jobsOf(target), isOpen))) === 0) return
    if (context.closing.aborted) throw unavailable('This replica is shutting down. The jobs stay queued.')
  }
}

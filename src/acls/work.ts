// Runs jobs: batch by batch, saving where it has got to, until they are done, replaced or parked.

import { setTimeout as sleep } from 'node:timers/promises'
import { and, eq, isNotNull, or } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import { repeat } from '../cluster/wait.ts'
import type { AclTarget } from '../config/acls.ts'
import { messageOf, unavailable } from '../errors.ts'
import { aclJobs } from '../store/schema/acls.ts'
import type { AclChange } from './acl.ts'
import { Claim } from './claim.ts'
import { type HandMade, handMadeAt } from './hand-made.ts'
import { openStorage } from './open-storage.ts'
import type { PathAcl } from './permissions.ts'
import type { AclJob } from './plan.ts'
import { enqueue, jobsOf } from './queue.ts'
import { locationOf, type Storage } from './storage.ts'
import { newKeysOf, survey } from './survey.ts'

const POLL_MS = 50
const LONGEST_BACKOFF_MS = 600_000

/** Works until no job is due. */
export async function drain(context: Context, target: AclTarget): Promise<void> {
  while (!context.closing.aborted) {
    const claim = await Claim.next(context, target)
    if (!claim) return
    const onError = (err: unknown) =>
      context.log.warn({ err, target: target.name }, 'could not renew an ACL job')
    const stopRenewing = repeat(context.config.replicas.lease / 3, () => claim.renew(), onError)
    const outcome = await attempt(claim)
      .catch((error) => failure(target, claim.job, messageOf(error)))
      .finally(stopRenewing)
    const { attempts = 0, state, error } = outcome
    const waitMs = attempts && Math.min(target.backoff * 2 ** (attempts - 1), LONGEST_BACKOFF_MS)
    await claim.release(outcome, waitMs)
    if (error) {
      const location = locationOf(target, claim.job.path)
      context.log.warn({ target: target.name, location, state, error }, 'an ACL job failed')
    }
    // Tables inside a retired folder have waited for it to be cleared.
    if (claim.job.kind === 'retired' && state === 'done') await enqueue(context, target, 'changes')
  }
}

export const changeOf = ({ path, kind, wanted, written }: AclJob, handMade: HandMade = {}): AclChange => ({
  path,
  isRecursive: kind !== 'parent',
  set: wanted,
  remove: written.filter((key) => !wanted[key]),
  handMade,
})

async function attempt(claim: Claim): Promise<Partial<AclJob>> {
  const { context, target, job } = claim
  const storage = await openStorage(target)
  const written = Object.keys(job.wanted)
  const done = { state: 'done', written, continuation: null, error: null, drift: null } as const
  if (job.written.length + written.length === 0 && target.type === 'adls') return done

  let top: PathAcl | undefined
  for await (const found of storage.read(job.path, false)) top = found
  if (!top && job.written.length > 0) await claim.markUntracked()
  if (!top && written.length === 0) return done
  if (!top) throw new Error('the folder does not exist')
  if (newKeysOf(job).length > 0) {
    if (job.continuation === null && (job.revokes || target.type === 'posix'))
      await revokeFirst(storage, claim)
    if (!(await survey(claim, storage, top))) return { state: 'queued' }
  }
  const { change, overflow } = withinLimit(changeOf(claim.job, claim.handMade), top, target.maxEntries)

  const { continuation } = claim.job
  let { processed, failed, error } = continuation === null ? { processed: 0, failed: 0, error: null } : job
  for await (const batch of storage.apply(change, continuation)) {
    processed += batch.processed
    error = failed > 0 ? error : (batch.error ?? null)
    failed += batch.failed
    const mayGoOn = await claim.checkpoint({ continuation: batch.continuation, processed, failed, error })
    if (!mayGoOn || context.closing.aborted) return { state: 'queued' }
  }
  if (overflow) return { state: 'parked', continuation: null, error: overflow }
  if (failed === 0) return { ...done, drift: leftBehind(change) }
  const summary = `${failed} of ${processed} paths failed, such as ${error}`
  return { ...failure(target, job, summary), continuation: null }
}

/** Runs the first batch with no new id, so that a revocation on the folder itself does not wait for the survey. */
async function revokeFirst(storage: Storage, { job, handMade }: Claim): Promise<void> {
  for await (const _ of storage.apply(settingOnly(job.written, changeOf(job, handMade)), null)) break
}

const settingOnly = (keys: readonly string[], change: AclChange): AclChange => ({
  ...change,
  set: Object.fromEntries(Object.entries(change.set).filter(([key]) => keys.includes(key))),
})

/** A revoked reader may still get in by a hand-made entry. That is reported now, not at the next audit. */
function leftBehind({ isRecursive, remove, handMade }: AclChange): string | null {
  const keys = remove.filter((key) => isRecursive && handMade[key])
  if (keys.length === 0) return null
  const isPart = keys.some((key) => handMade[key]?.extent !== 'whole')
  return `entries for ${keys.join(', ')} were there before Holdfast's, and ${isPart ? 'those on record ' : ''}were left`
}

function failure(target: AclTarget, job: AclJob, error: string): Partial<AclJob> {
  const attempts = job.attempts + 1
  return { state: attempts < target.attempts ? 'queued' : 'parked', attempts, error }
}

/** Past the limit nobody is added, since any choice among them would silently leave some out. Revocations go ahead. */
function withinLimit(change: AclChange, top: PathAcl, limit: number) {
  const kept = [...top.acl.keys()]
    .filter((tag) => /^(user|group):./.test(tag))
    .filter((key) => !change.remove.includes(key) || handMadeAt(change.handMade, key, top)[0])
  const needed = new Set([...kept, ...Object.keys(change.set)]).size
  if (needed <= limit || needed === kept.length) return { change }
  return {
    change: settingOnly(kept, change),
    overflow: `it needs ${needed} named entries and the limit is ${limit}, so none was added. Map groups in place of users.`,
  }
}

/** Helps the workers until every job has been tried once. It does not wait for retries. */
export async function finishJobs(context: Context, target: AclTarget): Promise<void> {
  const isOpen = or(isNotNull(aclJobs.worker), and(eq(aclJobs.state, 'queued'), eq(aclJobs.attempts, 0)))
  for (; ; await sleep(POLL_MS)) {
    await drain(context, target)
    if ((await context.db.$count(aclJobs, and(jobsOf(target), isOpen))) === 0) return
    if (context.closing.aborted) throw unavailable('This replica is shutting down. The jobs stay queued.')
  }
}

// Runs jobs: batch by batch, saving where it has got to, until they are done, replaced or parked.

import type { Context } from '../cluster/context.ts'
import { repeat } from '../cluster/wait.ts'
import type { AclTarget } from '../config/acls.ts'
import { messageOf } from '../errors.ts'
import { type AclChange, namedIn } from './acl.ts'
import { Claim } from './claim.ts'
import { type HandMade, handMadeAt } from './hand-made.ts'
import { openStorage } from './open-storage.ts'
import type { PathAcl } from './permissions.ts'
import type { AclJob } from './plan.ts'
import { enqueue } from './queue.ts'
import { locationOf, type Storage } from './storage.ts'
import { newKeysOf, survey } from './survey.ts'

const LONGEST_BACKOFF_MS = 600_000

/** Works until no job is due. */
export async function drain(context: Context, target: AclTarget): Promise<void> {
  while (!context.closing.aborted) {
    const claim = await Claim.next(context, target)
    if (!claim) return
    const onError = (err: unknown) =>
      context.log.warn({ err, target: target.name }, 'could not renew an ACL job')
    const stopRenewing = repeat(context.config.replicas.lease / 3, () => claim.renew(), onError)
    const outcome = await attempt(context, target, claim)
      .catch((error) => failure(target, claim.job, messageOf(error)))
      .finally(stopRenewing)
    const { attempts = 0, state, error } = outcome
    await claim.release(
      outcome,
      attempts && Math.min(target.backoff * 2 ** (attempts - 1), LONGEST_BACKOFF_MS),
    )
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

async function attempt(context: Context, target: AclTarget, claim: Claim): Promise<Partial<AclJob>> {
  const { job } = claim
  const storage = await openStorage(target)
  const done = {
    state: 'done',
    written: Object.keys(job.wanted),
    continuation: null,
    error: null,
    drift: null,
  } as const
  if (job.written.length + done.written.length === 0 && target.type === 'adls') return done

  let top: PathAcl | undefined
  for await (const found of storage.read(job.path, false)) top = found
  if (!top && job.written.length > 0) await claim.lose()
  if (!top && done.written.length === 0) return done
  if (!top) throw new Error('the folder does not exist')
  if (newKeysOf(job).length > 0) {
    if (job.continuation === null && (job.revokes || target.type === 'posix')) await shut(storage, claim)
    if (!(await survey(context, target, claim, storage, top))) return { state: 'queued' }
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
  return {
    ...failure(target, job, `${failed} of ${processed} paths failed, such as ${error}`),
    continuation: null,
  }
}

/** The first batch, with no new id. It shuts the folder itself, so that no revocation waits for the survey. */
async function shut(storage: Storage, { job, handMade }: Claim): Promise<void> {
  const set = Object.fromEntries(Object.entries(job.wanted).filter(([key]) => job.written.includes(key)))
  for await (const _ of storage.apply({ ...changeOf(job, handMade), set }, null)) break
}

/** A revoked reader may still get in by a hand-made entry, which should not wait for an audit to be known. */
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

/** Past the limit nobody is added, since any choice among them would be a silent cut. Revocations go ahead. */
function withinLimit(
  change: AclChange,
  top: PathAcl,
  limit: number,
): { change: AclChange; overflow?: string } {
  const kept = namedIn(top.acl).filter(
    (key) => !change.remove.includes(key) || handMadeAt(change.handMade, key, top)[0],
  )
  const needed = new Set([...kept, ...Object.keys(change.set)]).size
  if (needed <= limit || needed === kept.length) return { change }
  return {
    change: {
      ...change,
      set: Object.fromEntries(Object.entries(change.set).filter(([key]) => kept.includes(key))),
    },
    overflow: `it needs ${needed} named entries and the limit is ${limit}, so none was added. Map groups in place of users.`,
  }
}

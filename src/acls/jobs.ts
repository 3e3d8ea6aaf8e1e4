import type { Context, Job } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import { readHead } from '../store/read.ts'
import { auditIfDue } from './audit.ts'
import { expiriesAround } from './expiry.ts'
import { enqueue } from './queue.ts'
import { drain } from './work.ts'

const POLL_MS = 250
const AUDIT_POLL_MS = 60_000

export const aclJobs = ({ config }: Context): Job[] =>
  config.acls.flatMap((target) => [
    follower(target),
    {
      name: `acl audit ${target.name}`,
      everyMs: Math.min(target.audit, AUDIT_POLL_MS),
      run: (context) => auditIfDue(context, target),
    },
    ...(target.dryRun ? [] : [worker(target)]),
  ])

const worker = (target: AclTarget): Job => ({
  name: `acl worker ${target.name}`,
  everyMs: POLL_MS,
  run: (context) => drain(context, target),
})

/** Separate from the worker, so that a change can replace the job that the worker is on. */
function follower(target: AclTarget): Job {
  let followed: number | undefined
  let nextExpiry = 0
  return {
    name: `acl queue ${target.name}`,
    everyMs: POLL_MS,
    async run(context) {
      const { snapshot } = context.ledger
      const { revision } = snapshot
      if (revision === followed && performance.now() < nextExpiry) return
      const [started, { now }] = [performance.now(), await readHead(context.db)]
      const { next } = expiriesAround(snapshot, now)
      await enqueue(context, target, 'changes')
      followed = revision
      nextExpiry = started + (next - now)
    },
  }
}

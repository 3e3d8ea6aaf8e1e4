// Compares the ACLs that are there with those that the rules give.
import { and, eq, inArray, lte, sql } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import { type AclTarget, entryKey } from '../config/acls.ts'
import { messageOf, unavailable } from '../errors.ts'
import { updateIf } from '../store/bulk.ts'
import { aclJobs, aclTargets } from '../store/schema/acls.ts'
import { storeClock } from '../store/store.ts'
import { differenceOf, excessTags } from './acl.ts'
import { forgetHandMade, readHandMade } from './hand-made-store.ts'
import { openStorage } from './open-storage.ts'
import { NONE } from './permissions.ts'
import type { AclJob } from './plan.ts'
import { enqueue, jobsOf, RESTART, rowOf, updateJobs, withQueue } from './queue.ts'
import { changeOf } from './work.ts'

/** With `repair`, each folder that differs is queued. Folders whose jobs are still open are skipped. */
export async function audit(context: Context, target: AclTarget, repair: boolean) {
  await enqueue(context, target, 'all')
  // A dry run applies nothing, so there the audit shows how far the files are from the rules.
  const states: AclJob['state'][] = target.dryRun ? ['done', 'parked', 'queued'] : ['done', 'parked']
  const isAuditable = and(jobsOf(target), inArray(aclJobs.state, states))
  const jobs = await context.db.select().from(aclJobs).where(isAuditable).orderBy(aclJobs.path)
  const drifted: AclJob[] = []
  let paths = 0
  for (const job of jobs) {
    const { drift, checked, excess } = await inspect(context, target, job)
    if (context.closing.aborted) throw unavailable('This replica is shutting down. Try again.')
    paths += checked
    if (drift === null && job.drift === null) continue
    const written = [...new Set([...job.written, ...excess])]
    const [stored] = await withQueue(context, target, async (tx, now) => {
      const { generation } = job
      const redo = { ...RESTART, written, revokes: excess.size > 0, generation: generation + 1, dueAt: now }
      const isUnchanged = and(rowOf(job), eq(aclJobs.generation, generation))
      const rows = await updateJobs(tx, isUnchanged, { drift, ...(repair && drift ? redo : {}) })
      if (repair && rows.length > 0) await forgetHandMade(tx, job, [...excess])
      return rows
    })
    if (stored?.drift) drifted.push(stored)
  }
  return { folders: jobs.length, paths, drifted }
}

/** Whichever replica first finds the audit due does it. */
export async function auditIfDue(context: Context, target: AclTarget): Promise<void> {
  const isDue = and(
    eq(aclTargets.name, target.name),
    lte(aclTargets.auditedAt, sql`${storeClock} - ${target.audit}`),
  )
  const isMine = await updateIf(context.db, aclTargets, isDue, { auditedAt: storeClock })
  if (isMine) await audit(context, target, target.repair && !target.dryRun)
}

async function inspect(context: Context, target: AclTarget, job: AclJob) {
  const own = changeOf(job, job.kind === 'parent' ? await readHandMade(context.db, job) : {})
  // An entry for a mapped id opens the table whoever made it. Entries for other ids are not checked.
  const mapped = Object.entries(own.isRecursive ? target.principals : {})
    .filter(([subject]) => !target.exclude.principals.includes(subject))
    .map(([subject, id]) => entryKey(subject, id))
  const change = { ...own, remove: [...own.remove, ...mapped.filter((key) => !job.wanted[key])] }
  const checksOthers = own.isRecursive && (target.type === 'adls' || target.others === 'close')
  const excess = new Set<string>()
  let [checked, differing] = [0, 0]
  let example: string | undefined
  try {
    for await (const found of (await openStorage(target)).read(job.path, change.isRecursive)) {
      const isExposed = checked === 0 && checksOthers && (found.acl.get('other:') ?? NONE) !== NONE
      const difference =
        differenceOf(found, change) ?? (isExposed ? 'it is open to all other users' : undefined)
      if (difference) {
        differing++
        example ??= `${found.path || 'the root'}: ${difference}`
        for (const tag of excessTags(found, change)) excess.add(tag.replace(/^default:/, ''))
      }
      if (++checked >= target.auditPaths || context.closing.aborted) break
    }
  } catch (error) {
    return { drift: `it could not be read: ${messageOf(error)}`, checked, excess }
  }
  const isMissing = checked === 0 && Object.keys(job.wanted).length > 0
  const summary = example ? `${differing} of ${checked} paths differ, such as ${example}` : null
  return { drift: isMissing ? 'the folder does not exist' : summary, checked, excess }
}

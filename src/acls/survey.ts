// Before an id gets its first entry in a folder, reads what it already has there. This is a pass of its own:
// once Holdfast has written a default entry, every new file has an entry that would look hand-made.

import type { Claim } from './claim.ts'
import { withExtent, withFound, without } from './hand-made.ts'
import { keysWrittenElsewhere } from './hand-made-store.ts'
import { DEFAULT, type PathAcl, READ, TRAVERSE, WRITE } from './permissions.ts'
import type { AclJob } from './plan.ts'
import type { Storage } from './storage.ts'

/** The ids that the job is about to write for the first time. */
export const newKeysOf = ({ wanted, written }: AclJob): string[] =>
  Object.keys(wanted).filter((key) => !written.includes(key))

/** Ends by adding the new ids to `written`. False if the worker must stop; the job then goes on from here. */
export async function survey(claim: Claim, storage: Storage, top: PathAcl): Promise<boolean> {
  const { context, target, job } = claim
  const newKeys = newKeysOf(job)
  const alike = newKeys.filter((key) => looksLikeOurs(job, top, key))
  const elsewhere = alike.length > 0 ? await keysWrittenElsewhere(context.db, target, job) : new Set()
  const ours = alike.filter((key) => elsewhere.has(key))
  const keys = newKeys.filter((key) => !ours.includes(key))

  let handMade = without(claim.handMade, job.continuation === null ? newKeys : ours)
  let isWhole = job.kind !== 'parent'
  if (job.continuation === null) handMade = withFound(handMade, keys, [top])
  for await (const page of isWhole && keys.length > 0 ? storage.survey(job.path, job.continuation) : []) {
    handMade = withFound(handMade, keys, page.found)
    isWhole = page.continuation !== null
    if (!isWhole) break
    const mayGoOn = await claim.checkpoint({ continuation: page.continuation }, handMade)
    if (!mayGoOn || context.closing.aborted) return false
  }
  const written = [...job.written, ...newKeys]
  return claim.checkpoint({ written, continuation: null }, withExtent(handMade, keys, isWhole))
}

function looksLikeOurs({ kind }: AclJob, { acl }: PathAcl, key: string): boolean {
  if (kind === 'parent') return acl.get(key) === TRAVERSE
  return [key, DEFAULT + key].every((tag) => [READ, WRITE].includes(acl.get(tag) ?? ''))
}

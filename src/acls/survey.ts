// Before an id gets its first entry in a folder, reads what it already has there. This is a pass of its own:
// once Holdfast has written a default entry, every new file has an entry that would look hand-made.

import type { Context } from '../cluster/context.ts'
import type { AclTarget } from '../config/acls.ts'
import type { Claim } from './claim.ts'
import { READ, TRAVERSE, WRITE } from './entitle.ts'
import { concluded, type HandMade, withFound, without } from './hand-made.ts'
import { doubtedKeys } from './hand-made-store.ts'
import { DEFAULT, type PathAcl } from './permissions.ts'
import type { AclJob } from './plan.ts'
import type { Storage } from './storage.ts'

/** The ids that the job is about to write for the first time. */
export const newKeysOf = ({ wanted, written }: AclJob): string[] =>
  Object.keys(wanted).filter((key) => !written.includes(key))

/** Ends by adding the new ids to `written`. False if the worker must stop; the job then goes on from here. */
export async function survey(
  context: Context,
  target: AclTarget,
  claim: Claim,
  storage: Storage,
  top: PathAcl,
): Promise<boolean> {
  const { job } = claim
  const newKeys = newKeysOf(job)
  const alike = newKeys.filter((key) => looksLikeOurs(job, top, key))
  const doubted = alike.length > 0 ? await doubtedKeys(context.db, target, job) : new Set()
  const dropped = alike.filter((key) => doubted.has(key))
  const keys = newKeys.filter((key) => !dropped.includes(key))

  let handMade: HandMade = without(claim.handMade, job.continuation === null ? newKeys : dropped)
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
  return claim.checkpoint({ written, continuation: null }, concluded(handMade, keys, isWhole))
}

function looksLikeOurs({ kind }: AclJob, { acl }: PathAcl, key: string): boolean {
  if (kind === 'parent') return acl.get(key) === TRAVERSE
  return [key, DEFAULT + key].every((tag) => [READ, WRITE].includes(acl.get(tag) ?? ''))
}

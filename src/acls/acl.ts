// The smallest edit that brings one path's ACL to what a job wants.
import { type HandMade, handMadeAt } from './hand-made.ts'
import type { Acl, Entries, PathAcl } from './permissions.ts'
import { both, DEFAULT, effective, either, isWithin, NONE, TRAVERSE } from './permissions.ts'

export interface AclChange {
  readonly path: string
  /** A table's folder is changed with everything in it. A parent folder only gets traverse entries. */
  readonly isRecursive: boolean
  readonly set: Entries
  readonly remove: readonly string[]
  /** What the change must not take away. */
  readonly handMade: HandMade
}

const FILE_READ = 'r--'

/**
 * The ACL after the change. Entries that the change does not name keep their effect. If an entry cannot be added
 * without changing what someone else's gives, `conflict` says why, and the ACL has only the revocations.
 */
export function edited(found: PathAcl, change: AclChange): { acl: Acl; conflict?: string } {
  const refuse = (conflict: string) => ({ acl: revoked(found, change), conflict })
  const acl = revoked(found, change)
  for (const scope of scopesOf(found, change)) {
    const missing = missingEntries({ ...found, acl }, change, scope)
    if (missing.length === 0) continue
    for (const base of ['user:', 'group:', 'other:'])
      if (!acl.has(scope + base)) acl.set(scope + base, effective(acl, '', base))
    const mask = acl.get(`${scope}mask:`) ?? acl.get(`${scope}group:`) ?? NONE
    let widened = mask
    for (const { key, needed } of missing) {
      const held = acl.get(scope + key)
      if (!change.isRecursive && held !== undefined && !held.includes('x'))
        return refuse(`it has an entry for ${key} that Holdfast did not make`)
      acl.set(scope + key, change.isRecursive ? either(held ?? NONE, needed) : (held ?? needed))
      widened = either(widened, needed)
    }
    for (const [tag, held] of acl) {
      const key = tag.startsWith(scope) ? tag.slice(scope.length) : ''
      if (!/^(user:.|group:)/.test(key) || key in change.set || both(held, widened) === both(held, mask))
        continue
      if (key !== 'group:') return refuse(`widening its mask would give more to ${key}`)
      acl.set(tag, both(held, mask))
    }
    acl.set(`${scope}mask:`, widened)
  }
  return { acl }
}

/** The ACL with only the part of the change that takes access away. This part never conflicts. */
export function revoked(found: PathAcl, change: AclChange): Map<string, string> {
  const acl = new Map(found.acl)
  for (const scope of scopesOf(found, change)) {
    for (const key of [...change.remove, ...(change.isRecursive ? Object.keys(change.set) : [])]) {
      const held = acl.get(scope + key)
      // On a parent, an entry that gives more than traversal is someone else's.
      if (held === undefined || (!change.isRecursive && held !== TRAVERSE)) continue
      const earlier = handMadeAt(change.handMade, key, found)[scope === DEFAULT ? 1 : 0]
      const wanted = change.set[key]
      if (!earlier && !wanted) acl.delete(scope + key)
      else acl.set(scope + key, both(held, either(earlier ?? NONE, wanted ?? NONE)))
    }
  }
  return acl
}

/** The tags of a path's entries that give more than the change allows. */
export function excessTags(found: PathAcl, change: AclChange): string[] {
  const trimmed = revoked(found, change)
  return [...found.acl.keys()].filter((tag) => trimmed.get(tag) !== found.acl.get(tag))
}

/** In words, the first way in which a path is not as the change would leave it. */
export function differenceOf(found: PathAcl, change: AclChange): string | undefined {
  const [excess] = excessTags(found, change)
  if (excess) return `${excess} has ${found.acl.get(excess)}, which the rules do not give`
  const [missing] = scopesOf(found, change).flatMap((scope) => missingEntries(found, change, scope))
  return missing && `${missing.tag} has ${missing.given} and should have ${missing.needed}`
}

const scopesOf = ({ isFolder }: PathAcl, { isRecursive }: AclChange) =>
  isFolder && isRecursive ? ['', DEFAULT] : ['']

function missingEntries({ acl, isFolder }: PathAcl, { set }: AclChange, scope: string) {
  return Object.entries(set).flatMap(([key, wanted]) => {
    // Iceberg never changes a file, so even a writer needs only to read the ones that exist.
    const needed = isFolder ? wanted : FILE_READ
    const given = effective(acl, scope, key)
    return isWithin(needed, given) ? [] : [{ key, tag: scope + key, given, needed }]
  })
}

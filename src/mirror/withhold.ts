// Takes allows away where a restriction that goes with them is not known, or not known exactly.
import type { MirrorContext } from './context.ts'
import { overlapFinder, scopeOf } from './overlap.ts'
import { isOnTags, type RangerPolicy } from './ranger-policy.ts'
import { ALLOW_BY_TAG } from './tag-policies.ts'
import type { PolicyDraft } from './translate-policy.ts'
import { knownScopes } from './zones.ts'

/** Only a cache and Ranger Admin say what is in a zone. Any table could be in one that an export names. */
export function withholdUnderUnknownZones(
  { zones }: MirrorContext,
  policies: readonly RangerPolicy[],
  all: readonly PolicyDraft[],
): void {
  // Where the zones are listed, a tag's policy in another one is about some other service.
  const counted = policies.filter((each) => zones.size === 0 || !isOnTags(each))
  const name = counted.find(({ zoneName }) => zoneName && !zones.has(zoneName))?.zoneName
  if (name)
    withholdAllows(all, `The file names security zones, and not the resources of ${JSON.stringify(name)}`)
}

/** If what carries a tag is not known, a restriction by it could be on any table. */
export function withholdUnderUnknownTags(all: readonly PolicyDraft[]): void {
  const found = all.find(({ isUnmirrored }) => isUnmirrored)
  if (found) withholdAllows(all, `Policy ${found.policy.id} restricts by tag`)
}

/** A tag policy opens the tables that it restricts to the mirror's allows only if its restrictions are exact. */
export function withholdUnderInexactTags(context: MirrorContext, all: readonly PolicyDraft[]): void {
  const inexact = all.filter(
    ({ policy, restrictions, notes }) =>
      isOnTags(policy) && restrictions.length > 0 && [...notes].some((note) => note !== ALLOW_BY_TAG),
  )
  if (inexact.length === 0) return
  const restrictedAt = overlapFinder(
    inexact.flatMap(({ policy, restrictions }) =>
      restrictions.map((each) => ({ policy, scope: scopeOf(each) })),
    ),
  )
  const clear = new Map<string, boolean>()
  const isClear = (table: string) => {
    if (!clear.has(table)) clear.set(table, restrictedAt({ table }).length === 0)
    return clear.get(table) === true
  }
  for (const { notes } of inexact)
    notes.add('Since it is not exact, no allow is carried on the tables that it restricts.')
  for (const draft of all) {
    draft.grants = draft.grants.flatMap((grant) => {
      const [found] = restrictedAt(grant)
      if (!found) return grant
      draft.notes.add(
        `Policy ${found.policy.id} restricts by tag and is not exact, so this one allows only known namespaces and tables without that tag.`,
      )
      return knownScopes(context, grant, isClear).map((table) => ({ ...grant, table }))
    })
  }
}

function withholdAllows(all: readonly PolicyDraft[], why: string): void {
  for (const draft of all) {
    if (draft.grants.length > 0) draft.notes.add(`${why}, so no allow is carried.`)
    draft.grants = []
    draft.exclusions = []
  }
}

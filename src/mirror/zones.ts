import { formatName, parentOf, tableTarget } from '../policy/names.ts'
import { covers, type Scope } from '../policy/scope/scope.ts'
import { type MirrorContext, type Purpose, withoutNotes, type ZoneResource } from './context.ts'
import { coverageOf, isFixed, type RuleScope, valuesOf } from './coverage.ts'
import { pathCoverageOf } from './hdfs.ts'
import { overlapFinder, scopeOf } from './overlap.ts'
import { type RangerPolicy, type RangerResources, resourcesOf } from './ranger-policy.ts'
import { viewKeyOf } from './services.ts'
import type { PolicyDraft, ScopedGrant } from './translate-policy.ts'

/** One scope of a zone. Unless `isWhole`, the zone may have only some of it, such as a table's column. */
interface ZoneScope {
  readonly zone: string
  readonly scope: Scope
  readonly isWhole: boolean
}

/** The resources of each zone that are about the mirror's tables. */
export function zonesOf(context: MirrorContext, policies: readonly RangerPolicy[]): MirrorContext['zones'] {
  const resourcesIn = (zone: RangerPolicy) =>
    resourcesOf(zone)
      .map((resources) => zoneResourceOf(context, resources))
      .filter(({ scopes }) => scopes.length > 0)
  return new Map(policies.filter(({ isZone }) => isZone).map((zone) => [zone.zoneName, resourcesIn(zone)]))
}

function zoneResourceOf(context: MirrorContext, resources: RangerResources): ZoneResource {
  const silent = withoutNotes(context)
  if (context.service.type === 'hdfs') {
    const on = (purpose: Purpose) => pathCoverageOf(silent, resources, purpose).scopes.map(scopeOf)
    // A rename moves no files, so a zone of paths has no border to guard.
    return { resources, areas: [], scopes: on('restrict'), whole: textsOf(on('allow')) }
  }
  const coverage = coverageOf(silent, resources, 'restrict')
  const scopes = coverage.scopes.map(scopeOf)
  return { resources, areas: coverage.areas, scopes, whole: textsOf(isExact(resources) ? scopes : []) }
}

const textsOf = (scopes: readonly Scope[]) => new Set(scopes.map(({ text }) => text))

const isExact = (resources: RangerResources) =>
  !viewKeyOf(resources) &&
  Object.entries(resources).every(([key, level]) =>
    key === 'column' ? level.values.includes('*') : valuesOf(level).every(isFixed),
  )

/** Keeps each allow out of the zones that are not its own. Restrictions stay as they are, and guard the borders. */
export function separateZones(context: MirrorContext, all: readonly PolicyDraft[]): void {
  if (context.zones.size === 0) return
  const zonesAt = zoneFinder(context)
  const guarded = new Set<string>()
  for (const draft of all) {
    // On a table that is in two zones, or only partly in one, Ranger may use the unzoned policies.
    const isForeign = ({ zone, isWhole }: ZoneScope) => zone !== draft.policy.zoneName || !isWhole
    const isClear = (table: string) => !zonesAt({ table }).some(isForeign)
    draft.grants = draft.grants.flatMap((grant) => {
      const foreign = zonesAt(grant).find(isForeign)
      if (!foreign) return grant
      draft.notes.add(
        `Other policies may decide in security zone ${JSON.stringify(foreign.zone)}, so it allows only known namespaces and tables outside it.`,
      )
      return knownScopes(context, grant, isClear).map((table) => ({ ...grant, table }))
    })
    for (const found of [...draft.restrictions, ...draft.exclusions].flatMap(zonesAt)) {
      if (isForeign(found))
        draft.notes.add(`It restricts in security zone ${JSON.stringify(found.zone)}, where Ranger may not.`)
      if (guarded.has(found.zone)) continue
      guarded.add(found.zone)
      const areas = context.zones.get(found.zone)?.flatMap((resource) => resource.areas) ?? []
      draft.borders.push({ zone: found.zone, areas })
    }
  }
}

function zoneFinder({ zones }: MirrorContext): (where: RuleScope) => readonly ZoneScope[] {
  const all = [...zones].flatMap(([zone, resources]) =>
    resources.flatMap((resource) =>
      resource.scopes.map((scope) => ({ zone, scope, isWhole: resource.whole.has(scope.text) })),
    ),
  )
  return overlapFinder(all)
}

/** The known tables of an allow that pass the test: as whole namespaces if it can, so that new tables count. */
export function knownScopes(
  { tables }: MirrorContext,
  grant: ScopedGrant,
  isClear: (table: string) => boolean,
): string[] {
  const scope = scopeOf(grant)
  const names = tables.map(({ name }) => name).filter((name) => covers(scope, tableTarget(name)))
  const siblingsOf = (name: readonly string[]) => `${formatName(parentOf(name))}.*`
  const namespaces = new Set(
    scope.text.endsWith('.*') ? [...new Set(names.map(siblingsOf))].filter(isClear) : [],
  )
  const rest = names.filter((name) => !namespaces.has(siblingsOf(name)))
  return [...namespaces, ...rest.map(formatName).filter(isClear)]
}

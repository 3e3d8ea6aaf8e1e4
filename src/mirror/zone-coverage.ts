// A policy in a security zone applies only to those of its resources that the zone has too.
import { fold, formatName } from '../policy/names.ts'
import { matchesWildcard } from '../policy/scope/wildcard.ts'
import { type PolicyContext, type Purpose, withoutNotes } from './context.ts'
import { type Coverage, coverageOf, isAny, isFixed, merged, valuesOf, withoutMacros } from './coverage.ts'
import { pathCoverageOf } from './hdfs.ts'
import type { RangerLevel, RangerResources } from './ranger-policy.ts'
import { viewKeyOf } from './services.ts'

/** With no zone, or one whose resources are not known, it is all that the policy names. */
export function coverageInZone(
  context: PolicyContext,
  zoneName: string,
  resources: RangerResources,
  purpose: Purpose,
): Coverage {
  const zone = context.zones.get(zoneName)
  if (context.service.type === 'hdfs') {
    const names = zone && new Set(zone.flatMap(({ scopes }) => scopes.map(({ text }) => text)))
    const tables = names ? context.tables.filter(({ name }) => names.has(formatName(name))) : context.tables
    return pathCoverageOf({ ...context, tables }, resources, purpose)
  }
  if (!zone) return coverageOf(context, resources, purpose)
  const parts = zone.flatMap((part) => {
    const shared = intersect(context, resources, part.resources, purpose)
    return shared ? coverageOf(context, shared, purpose) : []
  })
  // A guard needs the exclusion lists, which an intersection may not keep.
  const hasExclusions = Object.values(resources).some(({ isExcludes }) => isExcludes)
  const coverage = merged(parts)
  return hasExclusions
    ? { ...coverage, areas: coverageOf(withoutNotes(context), resources, purpose).areas }
    : coverage
}

/** Undefined if they share nothing. */
function intersect(
  { service, note }: PolicyContext,
  resources: RangerResources,
  zone: RangerResources,
  purpose: Purpose,
): RangerResources | undefined {
  const uncertain = (wider: string) => {
    note(
      "Its names cannot be matched exactly with its security zone's, so they are read in the strictest way.",
    )
    return purpose === 'restrict' ? [wider] : []
  }
  // Ranger tells views from tables, so this part of the zone holds none of the tables that an allow names.
  if (purpose === 'allow' && viewKeyOf(zone)) return undefined
  const shared = { ...resources }
  for (const key of ['catalog', service.schemaKey, 'table']) {
    const [own, inZone] = [resources[key], zone[key]]
    if (!inZone || isAny(inZone.values)) continue
    if (!own && purpose === 'allow') continue
    const values = valuesOf(inZone).flatMap((value) =>
      own ? sharedValues(own, value, uncertain) : uncertain(value),
    )
    if (values.length === 0) return undefined
    shared[key] = { ...inZone, values }
  }
  return shared
}

function sharedValues(own: RangerLevel, inZone: string, uncertain: (wider: string) => string[]): string[] {
  const values = valuesOf(own)
  if (own.isExcludes) {
    if (values.some((value) => includes(value, inZone))) return []
    return values.every((value) => areDisjoint(value, inZone)) ? [inZone] : uncertain(inZone)
  }
  return values.flatMap((value) => {
    if (includes(inZone, value)) return value
    if (includes(value, inZone)) return inZone
    return areDisjoint(value, inZone) ? [] : uncertain(value)
  })
}

/** Whether `outer` surely matches every name that `inner` does. */
const includes = (outer: string, inner: string) =>
  isFixed(outer) &&
  // A question mark would match the star itself, though not all that it stands for.
  matchesWildcard(fold(outer), fold(withoutMacros(inner))) &&
  !(outer.includes('?') && withoutMacros(inner).includes('*'))

/** Whether no name matches both. That is only known if one of them is a plain name. */
const areDisjoint = (a: string, b: string) => misses(a, b) || misses(b, a)

const misses = (pattern: string, name: string) =>
  !/[*?]/.test(withoutMacros(name)) && !matchesWildcard(fold(withoutMacros(pattern)), fold(name))

// Reads an export, a plugin's cache file, or a bare array as the REST API gives it.
import { readFile } from 'node:fs/promises'
import { z } from 'zod'
import { messageOf } from '../errors.ts'
import { text } from '../policy/rule-spec.ts'
import { check, parseJson, policiesSchema, rolesSchema, unreadable } from './parse.ts'
import {
  isOnTags,
  list,
  type RangerPolicy,
  type RangerSet,
  withRead,
  zoneEntry,
  zoneResourcesSchema,
} from './ranger-policy.ts'
import { withTags } from './service-tags.ts'

const noDeltas = z.array(z.unknown()).max(0, 'holds only the latest changes, not every policy').nullish()
const zoneSchema = z.object({
  resources: zoneResourcesSchema,
  policies: list(z.looseObject({})),
  policyDeltas: noDeltas,
})
const cacheSchema = z.object({ policyDeltas: noDeltas, securityZones: z.record(text, zoneSchema).nullish() })

export async function readExport(
  file: string,
  options: { service?: string; rolesFile?: string; tagsFile?: string },
): Promise<RangerSet> {
  const json = await readJson(file)
  const { totalCount, roles: ownRoles, tagPolicies } = Object(json)
  const zones = Object.entries(check(cacheSchema, { ...Object(json) }, file).securityZones ?? {})
  const inZones = zones.flatMap(([zoneName, { policies }]) => policies.map((each) => ({ ...each, zoneName })))
  // A cache leaves out an empty list. So does a download of changes, but that has no policies in zones either.
  const unzoned = inZones.length > 0 ? (Object(json).policies ?? []) : json
  const listed = [unzoned, inZones].flatMap((each) => check(policiesSchema, each, file))
  if (totalCount > listed.length) throw unreadable(`${file} holds ${listed.length} of ${totalCount} policies`)
  // An export does not say which tag service goes with which service, so all of them count.
  const onTags = [...listed.filter(isOnTags), ...check(policiesSchema, tagPolicies?.policies ?? [], file)]
  const all = listed.filter((policy) => !isOnTags(policy))
  const services = [...new Set(all.flatMap(({ service }) => service ?? []))]
  const { service = services[0], rolesFile, tagsFile } = options
  if (options.service === undefined && services.length > 1)
    throw unreadable(`${file} holds the services ${services.join(', ')}; choose one`)
  const policies = all.filter((policy) => (policy.service ?? service) === service)
  if (policies.length === 0 && all.length > 0)
    throw unreadable(`${file} has no policy of service ${service}, only of ${services.join(', ')}`)
  const serviceType = serviceTypeIn(json, service)
  const set = {
    policies: withDistinctIds([
      ...policies,
      ...onTags.map((policy) => withRead(policy, serviceType ? { serviceType } : {})),
      ...zones.map(([name, { resources }]) => zoneEntry(name, resources)),
    ]),
    roles: rolesFile ? await readRoles(rolesFile) : check(rolesSchema, ownRoles ?? [], file),
  }
  return tagsFile ? withTags(set, await readJson(tagsFile), tagsFile, service) : set
}

/** A cache has the service's definition. An export names it in each policy. */
function serviceTypeIn(json: unknown, service: string | undefined): string | undefined {
  const { serviceDef, policies = json } = Object(json)
  const own = [policies].flat().find((each) => each?.service === service && each?.serviceType)
  return text.safeParse(serviceDef?.name ?? own?.serviceType).data
}

export async function readRoles(file: string) {
  const json = await readJson(file)
  const { roleVersion, roles, rangerRoles } = Object(json)
  const isEmptyCache = roleVersion !== undefined && !roles && !rangerRoles
  return isEmptyCache ? [] : check(rolesSchema, json, file)
}

export async function readJson(file: string): Promise<unknown> {
  const bytes = await readFile(file).catch((cause) => {
    throw unreadable(`cannot read ${file}: ${messageOf(cause)}`, cause)
  })
  return parseJson(bytes, file)
}

/** People copy a policy in an export and leave its id. Dropping either one could lift a deny. */
function withDistinctIds(policies: readonly RangerPolicy[]): RangerPolicy[] {
  const taken = new Set(policies.map(({ id }) => id))
  const copies = new Map<string, number>()
  return policies.map((policy) => {
    let copy = (copies.get(policy.id) ?? 0) + 1
    while (copy > 1 && taken.has(`${policy.id}#${copy}`)) copy++
    copies.set(policy.id, copy)
    return copy === 1 ? policy : { ...policy, id: `${policy.id}#${copy}`, repeatedId: policy.id }
  })
}

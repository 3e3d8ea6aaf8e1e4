import type { RangerEngine } from '../../../config/engines.ts'
import { EVERYONE, isUser } from '../../../policy/subjects.ts'
import { eachInSlices } from '../../../slices.ts'
import { compileFeed, type FeedState } from './compile.ts'
import type { CatalogMode } from './feed.ts'
import { mergePolicies } from './merge.ts'
import type { Item, RangerPolicy } from './model.ts'
import { serviceDef } from './service-def.ts'

const PIECE_LENGTH = 64 * 1024

/** What Ranger calls each type of policy, and its lists. */
const FORMATS = {
  allow: [undefined, 'policyItems', 'allowExceptions'],
  deny: [undefined, 'denyPolicyItems', 'denyExceptions'],
  mask: [1, 'dataMaskPolicyItems'],
  filter: [2, 'rowFilterPolicyItems'],
} as const

/**
 * An engine's policies, as Ranger Admin would serve them, for the state as it is at the call.
 * The version stands for the time, so that every replica leaves the same expired allows out of it.
 * A catalog that `catalogs` leaves out is enforced.
 */
export async function rangerDocument(
  engine: RangerEngine,
  state: FeedState & { readonly version: number },
  catalogs: readonly CatalogMode[] = [],
): Promise<Buffer> {
  const policyVersion = state.version
  const { feed, ofRules, ofTables } = await compileFeed(engine, state, catalogs, policyVersion)
  // There must be no `policyDeltas`: beside an empty list of them, a plugin keeps its old policies.
  const definition = serviceDef(engine.dialect, feed.dialect)
  const head = { serviceName: engine.name, policyVersion, serviceDef: definition }
  const pieces: Buffer[] = []
  let text = `${JSON.stringify(head).slice(0, -1)},"policies":[`
  let id = 0
  await eachInSlices(await mergePolicies(feed, ofRules, ofTables), (policy) => {
    for (const [index, items] of [policy.items, ...(policy.lower ?? [])].entries())
      text += (id > 0 ? ',' : '') + JSON.stringify(policyJson(++id, policy, policy.priority - index, items))
    if (text.length < PIECE_LENGTH) return
    pieces.push(Buffer.from(text))
    text = ''
  })
  return Buffer.concat([...pieces, Buffer.from(`${text}]}`)])
}

function policyJson(id: number, policy: RangerPolicy, policyPriority: number, items: readonly Item[]) {
  const { name, type, resources, except } = policy
  const [policyType, itemsKey, exceptionsKey] = FORMATS[type]
  const json: Record<string, unknown> = { id, name, policyPriority, resources, policyType }
  json[itemsKey] = items.map((item) => itemJson(type, item))
  if (except && exceptionsKey)
    json[exceptionsKey] = [itemJson(type, { subjects: except, accesses: items[0]?.accesses })]
  return json
}

function itemJson(type: RangerPolicy['type'], { subjects, accesses = ['select'], sql }: Item) {
  const users: string[] = []
  const groups: string[] = []
  for (const subject of subjects) {
    if (isUser(subject)) users.push(subject.slice('user:'.length))
    else groups.push(subject === EVERYONE ? 'public' : subject.slice('group:'.length))
  }
  const mask = sql ? { dataMaskType: 'CUSTOM', valueExpr: sql } : { dataMaskType: 'MASK_NONE' }
  return {
    users: users.length > 0 ? users : undefined,
    groups: groups.length > 0 ? groups : undefined,
    accesses: accesses.map((access) => ({ type: access, isAllowed: true })),
    dataMaskInfo: type === 'mask' ? mask : undefined,
    rowFilterInfo: type === 'filter' ? { filterExpr: sql } : undefined,
  }
}

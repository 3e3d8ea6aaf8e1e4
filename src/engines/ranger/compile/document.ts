import type { RangerEngine } from '../../../config/engines.ts'
import { compileFeed, type FeedState } from './compile.ts'
import type { CatalogMode } from './feed.ts'
import { mergeByTable } from './merge.ts'
import type { RangerPolicy } from './model.ts'
import { serviceDef } from './service-def.ts'
import { eachInSlices } from './slices.ts'
import { validatePolicies } from './validate.ts'

const POLICIES_PER_PIECE = 200

/**
 * An engine's policies, as Ranger Admin would serve them, for the state as it is at the call.
 * A catalog that `catalogs` leaves out is enforced.
 */
export async function rangerDocument(
  engine: RangerEngine,
  state: FeedState & { readonly version: number },
  catalogs: readonly CatalogMode[] = [],
): Promise<Buffer> {
  const policyVersion = state.version
  const { dialect, policies } = (await compileFeed(engine, state, catalogs)).feed
  // There must be no `policyDeltas`: beside an empty list of them, a plugin keeps its old policies.
  const head = { serviceName: engine.name, policyVersion, serviceDef: serviceDef(engine.dialect, dialect) }
  const pieces = [Buffer.from(`${JSON.stringify(head).slice(0, -1)},"policies":[`)]
  await eachInSlices(numberedBatches(await mergeByTable(policies)), (batch) => {
    validatePolicies(dialect, batch)
    pieces.push(Buffer.from((pieces.length > 1 ? ',' : '') + JSON.stringify(batch).slice(1, -1)))
  })
  return Buffer.concat([...pieces, Buffer.from(']}')])
}

function* numberedBatches(policies: readonly RangerPolicy[]): Iterable<(RangerPolicy & { id: number })[]> {
  for (let start = 0; start < policies.length; start += POLICIES_PER_PIECE) {
    const batch = policies.slice(start, start + POLICIES_PER_PIECE)
    yield batch.map((policy, index) => ({ id: start + index + 1, ...policy }))
  }
}

// The signer routes that name no table: Iceberg's first one, and Lakekeeper's.
import { Enforcement } from '../access/enforcement.ts'
import type { Caller } from '../auth/authenticate.ts'
import { type Context, findUpstream } from '../cluster/context.ts'
import { forbidden, type HoldfastError } from '../errors.ts'
import type { Answer } from '../iceberg/answer.ts'
import { liesIn, type SignRequest, uriOf } from '../iceberg/sign-request.ts'
import { ownLocations, sharingFor } from '../locations/shared.ts'
import { decide } from '../policy/decide.ts'
import { resolve } from '../policy/resolve.ts'
import { normalize } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { Call } from './call.ts'
import { SHARED_SIGNER, sendToSigner } from './signers.ts'

/** The tables around the object that the caller may know of, the nearest first. */
export function tablesToSign(
  context: Context,
  caller: Caller,
  named: Upstream | undefined,
  { readings }: SignRequest,
) {
  const snapshot = context.replica.current()
  const sharing = sharingFor(context, [named?.config.name ?? ''])
  const isCandidate = (table: Table) => {
    const upstream = findUpstream(context, table.name)
    if (table.kind !== 'table' || table.state === 'deleted' || !upstream) return false
    if (named && named.config !== upstream.config) return false
    const { allowed } = decide(resolve(snapshot, table.name), caller.principal, 'describe')
    return new Enforcement(upstream.config, context.log).permits(allowed)
  }
  return readings
    .flatMap((paths) => paths.slice(0, 1))
    .flatMap((path) =>
      snapshot.tables.locations
        .around(normalize(uriOf(path)), (place) => !sharing.isRoot(place))
        .filter((table) => ownLocations(sharing, table).some((location) => liesIn(path, location))),
    )
    .filter(isCandidate)
}

export const inNoTable = ({ actor }: Caller): HoldfastError =>
  forbidden(`The request is not signed: it is for no table that ${actor} may read.`)

/** Only an observed catalog gets as far as its signer. */
export function signForNoTable(call: Call, { members }: SignRequest): Promise<Answer> {
  call.requester.refuseWith(inNoTable(call.requester.caller))
  return sendToSigner(call, { routes: [SHARED_SIGNER], headers: {} }, 'main', members)
}

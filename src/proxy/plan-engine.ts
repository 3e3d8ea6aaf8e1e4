import { parse, stringify } from 'lossless-json'
import { authorizeRawAccess } from '../access/authorize.ts'
import { type IcebergRestrictions, toReadRestrictions } from '../engines/plan/read-restrictions.ts'
import { HoldfastError } from '../errors.ts'
import { encodeJson, type Members, readMember } from '../iceberg/json-scan.ts'
import { formatName, tableTarget } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import type { Call } from './call.ts'

/** Stock releases that ignore restrictions. Holdfast's reader sends a name of its own. */
const UNAWARE_CLIENT = /^PyIceberg\/0\.(\d|1[0-2])\./

/** Gives a `plan` engine its user's restrictions with a load, and tells it to ask again when it plans. */
export function addReadRestrictions({ requester, headers }: Call, table: Table, members: Members): void {
  // Neither protocol has a way to restrict a view.
  if (table.kind === 'view') {
    requester.requireRawAccess(table, table)
    return
  }

  const raw = authorizeRawAccess(requester, table.name, table)
  if (!raw.allowed && UNAWARE_CLIENT.test(headers['user-agent'] ?? ''))
    requester.refuseWith(readerMissing(table))
  const isApplied = !requester.enforcement.permits(raw.allowed)
  const config = { 'query-auth.enabled': 'true', 'holdfast.restricted': String(isApplied) }
  members.set('config', encodeJson({ ...(readMember(members, 'config') ?? {}), ...config }))
  if (!isApplied) return

  const select = requester.decide('select', tableTarget(table.name))
  const upstream = parse(members.get('read-restrictions')?.toString() ?? 'null') as IcebergRestrictions | null
  const restrictions = toReadRestrictions(select, requester.caller.user, upstream ?? {})
  members.set('read-restrictions', Buffer.from(stringify(restrictions) as string))
}

/** Not a check of trust. PyIceberg ignores `py-catalog-impl` in its settings file, and would show raw rows. */
function readerMissing({ name }: Table): HoldfastError {
  return new HoldfastError(
    'restricted_table',
    `${formatName(name)} has rules that stock PyIceberg would not apply. Pass py-catalog-impl=holdfast_pyiceberg.HoldfastCatalog to load_catalog itself: PyIceberg ignores that key in .pyiceberg.yaml and in the environment.`,
  )
}

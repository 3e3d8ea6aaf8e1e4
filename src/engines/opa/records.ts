// Trino has just loaded the table, perhaps through another replica, and this one may not have its record yet.
import type { Context } from '../../cluster/context.ts'
import { awaitUntil, deadlineIn } from '../../cluster/wait.ts'
import { rethrowBug, storeAway } from '../../errors.ts'
import { fold, formatName, tableTarget } from '../../policy/names.ts'
import { coversAction, dependsOnRecord } from '../../policy/rule.ts'
import { everyName } from '../../policy/table/column-history.ts'
import { isRewritten } from './authorize.ts'
import { type OpaAction, trinoNameOf } from './input.ts'
import { baseTableOf, mayReadRaw } from './reads.ts'
import type { OpaRequest } from './request.ts'
import { findRetyped, findWithDeniableFields } from './shapes.ts'

// A store that answers at all needs far less. An answer from memory then beats waiting for a connection to be replaced.
const PATIENCE_MS = 250

const CREATES = /^Create(Materialized)?(Table|View)$/
const REWRITES = /^Get(ColumnMask|RowFilters)$/
const SELECTS = /SelectFromColumns$/

/** Trino's hidden columns, such as `$path`, are in no schema. */
const isHidden = (column: string): boolean => column.startsWith('$')

const quoted = (column: string): string => JSON.stringify(column.slice(0, 255))

/** Reads the newest records if the answer depends on them. Without the store, it fails only for what they lack. */
export async function catchUpFor(context: Context, request: OpaRequest, action: OpaAction): Promise<void> {
  const { operation } = action
  const isDropOrCreate = operation === 'DropSchema' || CREATES.test(operation)
  if (!isDropOrCreate && !readsRuledColumns(request, action)) return
  const lacking = findLacking(request, action)
  if (lacking) {
    return context.ledger.catchUp().catch((cause) => {
      rethrowBug(cause)
      throw storeAway(`Holdfast cannot reach its store, and may not know ${lacking}.`, cause)
    })
  }
  if (context.replica.isInTouch && !SELECTS.test(operation))
    await awaitUntil(context.ledger.catchUp().catch(rethrowBug), deadlineIn(PATIENCE_MS, context.hangUp))
}

/** Reads by unrestricted users do not depend on a record. */
function readsRuledColumns(
  request: OpaRequest,
  { operation, resource, filterResources }: OpaAction,
): boolean {
  const first = resource ?? filterResources?.[0]
  if (!first || !(REWRITES.test(operation) || SELECTS.test(operation))) return false
  const named = trinoNameOf(first)
  if (!isRewritten(request, named)) return false
  const name = request.tableAt(named)
  const { rules, audience } = request.decide('select', tableTarget(baseTableOf(name) ?? name))
  return rules.written.some(
    (rule) => dependsOnRecord(rule) && coversAction(rule, 'select') && audience.isUnder(rule),
  )
}

/** What the action is about and this replica does not know. A column could be a ruled one under a new name. */
function findLacking(request: OpaRequest, { operation, resource, filterResources }: OpaAction) {
  if (operation === 'DropSchema') return 'every table of that schema'
  const resources = resource ? [resource] : (filterResources ?? [])
  const asked = resources.map(trinoNameOf)
  const [named] = asked
  if (!named || !request.catalogAt(named)) return undefined
  const name = request.tableAt(named)
  const base = baseTableOf(name)
  // These show something of every column, so one that was added meanwhile would not be named.
  const isRaw = base || (SELECTS.test(operation) && named.columns.some(isHidden))
  if (isRaw && mayReadRaw(request, base ?? name).allowed) return `every column of ${formatName(base ?? name)}`
  if (base) return undefined
  const table = request.snapshot.tables.at(name)
  if (!table) return formatName(name)
  const known = new Set(everyName(table).map((column) => fold(column.name)))
  const column = asked
    .flatMap(({ columns }) => columns)
    .find((each) => !known.has(fold(each)) && !isHidden(each))
  if (column) return `the column ${quoted(column)} of ${formatName(name)}`
  const select = request.decide('select', tableTarget(name))
  const changed = SELECTS.test(operation)
    ? findWithDeniableFields(select, named.columns)
    : findRetyped(select, resources)
  return changed && `the type of the column ${quoted(changed)} of ${formatName(name)}`
}

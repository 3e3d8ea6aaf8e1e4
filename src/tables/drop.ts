import type { CatalogCall } from '../access/requester.ts'
import { type Context, upstreamOf } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { hasReason } from '../errors.ts'
import { Busy } from '../holds/busy.ts'
import { runHold } from '../holds/driver.ts'
import type { HeldChange, Procedure } from '../holds/procedure.ts'
import type { Answer } from '../iceberg/answer.ts'
import { noSuch } from '../iceberg/names.ts'
import type { DropIntent, NamedTable } from '../policy/hold.ts'
import { formatName, parentOf, sameName, sameSpelling, tableTarget } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { isUnlisted } from '../upstream/absence.ts'
import { fetchFacts, pathOf } from '../upstream/fetch.ts'
import { listOfKind } from '../upstream/list.ts'
import type { UpstreamRequest } from '../upstream/upstream.ts'
import { observeTable } from './bind.ts'
import { retire } from './carry.ts'

/** In place of the uuid of a table that could never be loaded. */
const UNREADABLE = ''

export interface Drop extends NamedTable {
  /** What the call needs besides `drop`. */
  alsoRequire?(table: Table): void
}

export function dropTable(call: CatalogCall, drop: Drop, request: UpstreamRequest): Promise<Answer<Buffer>> {
  const { kind, name } = drop
  const change: HeldChange<DropIntent> = {
    procedure: dropProcedure,
    targets: [tableTarget(name)],
    authorize: () => call.requester.require('drop', drop),
    async prepare() {
      const table = await findToDrop(call.context, drop)
      return (draft) => {
        if (draft.snapshot.tables.at(name)?.id !== table?.id) throw Busy.overtaken(name)
        if (table) drop.alsoRequire?.(table)
        return { intent: { op: 'drop', kind, name: table?.name ?? name, uuid: table?.uuid ?? UNREADABLE } }
      }
    },
  }
  return runHold(call, change, () => call.upstream.relay(request))
}

export const dropProcedure: Procedure<DropIntent> = {
  op: 'drop',
  apply: (draft, { intent }) => recordDrop(draft, intent),
  async findOutcome(context, { intent }, rejection) {
    // The catalog dropped nothing. Whether the table is gone, or only out of sight, is for reconciliation to find.
    if (rejection?.status === 404) return undefined
    const upstream = upstreamOf(context, intent.name)
    const facts = await fetchFacts(upstream, intent).catch(() => 'unreadable' as const)
    if (facts === 'unreadable' && rejection) return undefined
    const isGone =
      typeof facts === 'object'
        ? facts.uuid !== intent.uuid && intent.uuid !== UNREADABLE
        : await isUnlisted(upstream, intent)
    return isGone ? (draft) => recordDrop(draft, intent) : undefined
  },
}

/** A table whose metadata file is lost answers 404 or 500 but is still listed, and only a drop gets rid of it. */
async function findToDrop(context: Context, drop: Drop): Promise<Table | undefined> {
  const { kind, name } = drop
  let failure = noSuch(kind, name)
  try {
    const table = await observeTable(context, { kind, name })
    if (table) return table
  } catch (error) {
    if (!hasReason(error, 'upstream_failed')) throw error
    failure = error
  }
  if (drop.alsoRequire) throw failure
  const listed = ((await listOfKind(upstreamOf(context, name), parentOf(name), kind)) ?? []).filter((table) =>
    sameName(table.name, name),
  )
  // After a 404, a name in another case is another table's.
  const isThere =
    failure.status === 404 ? listed.some((each) => sameSpelling(each.name, name)) : listed.length > 0
  const table = context.ledger.snapshot.tables.at(name)
  // Where both spellings exist, that record is the other table's.
  if (!isThere || (table && !sameSpelling(table.name, name) && listed.length > 1)) throw failure
  return table
}

export function recordDrop(draft: Draft, { kind, name }: NamedTable): void {
  const bound = draft.snapshot.tables.named(name)
  const table = bound.find((candidate) => sameSpelling(candidate.name, name)) ?? bound[0]
  retire(draft, name, table, { kind: 'table:drop', sentence: `Dropped ${kind} ${formatName(name)}.` })
}

/** A drop of the table by the sender of `request`. Lakekeeper purges unless it is told not to. */
export function dropRequest(request: UpstreamRequest, table: NamedTable, purge: boolean): UpstreamRequest {
  const query: Record<string, string> = table.kind === 'table' ? { purgeRequested: String(purge) } : {}
  return { ...request, method: 'DELETE', ...pathOf(table), query, body: undefined }
}

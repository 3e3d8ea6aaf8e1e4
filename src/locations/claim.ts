import type { CatalogCall } from '../access/requester.ts'
import { type Context, findUpstream } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import type { Cause } from '../policy/change.ts'
import { formatName } from '../policy/names.ts'
import { locationsOf } from '../policy/table/locations.ts'
import type { Table } from '../policy/table/tables.ts'
import { fetchFacts } from '../upstream/fetch.ts'
import { overlapRefusal, overlapsOf, requireUnoccupied } from './overlaps.ts'

/**
 * Records the locations that a commit gives to tables, before it is sent, so that two commits cannot take one place.
 * Call the result if the commit is certain to have failed: it forgets those that the catalog does not have.
 */
export async function claimLocations(
  call: CatalogCall,
  wanted: readonly { table: Table; locations: readonly string[] }[],
): Promise<() => Promise<void>> {
  const { context, requester } = call
  const cause = { actor: requester.caller.actor, trigger: 'commit' }
  const claimed: { table: Table; locations: string[] }[] = []
  const giveBack = async () => {
    for (const { table, locations } of claimed) await release(context, cause, table, locations)
  }
  try {
    for (const { table, locations: given } of wanted) {
      const locations = given.filter((location) => !locationsOf(table).includes(location))
      if (locations.length === 0) continue
      const claimant = { name: table.name, table }
      const vanished = await requireUnoccupied(call, claimant, locations)
      await context.ledger.write(cause, (draft) => {
        const [overlap] = overlapsOf(context, claimant, locations, vanished)
        if (overlap) requester.refuseWith(overlapRefusal(requester, table.name, overlap))
        editLocations(draft, table, (others) => [...new Set([...others, ...locations])])
      })
      claimed.push({ table, locations })
    }
    if (claimed.length > 0) await context.replica.publish(context.hangUp)
    return giveBack
  } catch (error) {
    await giveBack()
    throw error
  }
}

/** A location that stays claimed does no harm beyond being taken, so a failure here is only logged. */
async function release(context: Context, cause: Cause, table: Table, locations: readonly string[]) {
  try {
    const upstream = findUpstream(context, table.name)
    const facts = upstream && (await fetchFacts(upstream, table))
    const unused = locations.filter((location) => facts && !locationsOf(facts).includes(location))
    await context.ledger.write(cause, (draft) =>
      editLocations(draft, table, (others) => others.filter((other) => !unused.includes(other))),
    )
  } catch (err) {
    context.log.warn({ err, table: formatName(table.name) }, 'could not give back a location')
  }
}

function editLocations(draft: Draft, { id }: Table, edit: (others: readonly string[]) => string[]): void {
  const table = draft.snapshot.tables.get(id)
  if (table) draft.putTable({ ...table, otherLocations: edit(table.otherLocations ?? []) })
}

// What a direct client gets of a table that it may select without raw access.
import { isEnforcedAt } from '../access/enforcement.ts'
import type { Context } from '../cluster/context.ts'
import type { Config } from '../config/config.ts'
import { whyNotFiltered } from '../filtered/eligibility.ts'
import type { Decision } from '../policy/decide.ts'
import type { Name } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { listed } from '../wording.ts'
import type { FilteredRead } from './explanation.ts'

/** Why a table cannot be served filtered to a reader. Only the present knows. */
export type Eligibility = (table: Table, select: Decision) => string | undefined

export const eligibilityIn =
  (context: Context): Eligibility =>
  (table, select) =>
    whyNotFiltered(context, table, select)

/** Empty where filtered reads do not come into it. */
export function filteredReadOf(
  config: Config,
  eligibility: Eligibility | undefined,
  select: Decision,
): FilteredRead {
  const { target, table } = select.rules
  if (!config.filteredReads || target.type !== 'table' || !select.allowed || select.audience.isEngine)
    return {}
  if (!eligibility) return { filteredRead: 'unknown', whyNotFiltered: 'past settings are not kept' }
  if (!table) return { filteredRead: 'unknown', whyNotFiltered: 'Holdfast has not seen it yet' }

  const why = table.state === 'quarantined' ? 'it is quarantined' : eligibility(table, select)
  return why ? { filteredRead: 'refused', whyNotFiltered: why } : { filteredRead: 'served' }
}

/** `engineOnly` are the columns of the answer that only an engine shows. */
export function directClientSentence(
  config: Config,
  name: Name,
  { filteredRead, whyNotFiltered: why }: FilteredRead,
  { isEngineUser, engineOnly }: { isEngineUser: boolean; engineOnly: readonly string[] },
): string {
  if (filteredRead === 'unknown')
    return `A direct client has no raw access. Whether it gets a filtered table is not known: ${why}.`
  if (filteredRead === 'served') {
    const who = isEnforcedAt(config, name)
      ? 'A direct client'
      : 'Once the catalog is enforced, a direct client'
    return `${who} gets a filtered table${engineOnly.length > 0 ? `, without ${listed(engineOnly)}` : ''}.`
  }
  const wayIn = isEngineUser
    ? 'so it must be read through an engine'
    : 'and no rule allows it through an engine'
  return `A direct client is refused, ${wayIn}.${why ? ` It cannot be served filtered: ${why}.` : ''}`
}

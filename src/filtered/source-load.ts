// The real table behind a filtered one, as the catalog has it now.
import type { CatalogCall } from '../access/requester.ts'
import { HoldfastError } from '../errors.ts'
import { isSuccess } from '../iceberg/answer.ts'
import { type Members, readMember } from '../iceberg/json-scan.ts'
import { parseLoadResult } from '../iceberg/load-result.ts'
import { sameColumns } from '../policy/table/columns.ts'
import { bind } from '../tables/bind.ts'
import { whenNotMoving } from '../tables/current.ts'
import { pathOf } from '../upstream/fetch.ts'
import { isRecord } from '../validation.ts'
import { changedMeanwhile, type FilteredTable } from './admit.ts'
import { parseSourceTable, type SourceTable } from './source/metadata.ts'

/** The table in a load's answer. Holdfast reads its files directly, which would go round the catalog's own rules. */
export function sourceIn(members: Members): SourceTable {
  const [restrictions, config] = [readMember(members, 'read-restrictions'), readMember(members, 'config')]
  const isPlanned = isRecord(config) && /^server$/i.test(String(config['scan-planning-mode']))
  if (isPlanned || (isRecord(restrictions) && Object.keys(restrictions).length > 0)) {
    throw new HoldfastError(
      'unsupported_operation',
      'This table cannot be served filtered: its catalog has read restrictions or scan planning of its own for it.',
    )
  }
  return parseSourceTable(members.get('metadata') as Buffer)
}

/** Loads it as Holdfast, with storage credentials if the catalog vends any. */
export function loadSource(call: CatalogCall, { table }: FilteredTable) {
  const { context, upstream } = call
  const identity = upstream.connection.isCallers('reader') ? 'service' : 'reader'
  const headers = { 'x-iceberg-access-delegation': 'vended-credentials' }
  return whenNotMoving(call, table, async () => {
    const { tables, revision: since } = context.ledger.snapshot
    const { kind, name } = tables.get(table.id) ?? table
    const answer = await upstream.send({ method: 'GET', ...pathOf({ kind, name }), identity, headers })
    if (answer.status === 404) throw changedMeanwhile()
    if (!isSuccess(answer)) throw upstream.unexpected(answer, 'the table')
    const { members, facts } = parseLoadResult(kind, answer.body, upstream.learned.metadata)
    const seen = await bind(context, { kind, name, facts, since })
    if (seen.id !== table.id || !sameColumns(facts.columns, table.columns)) throw changedMeanwhile()
    return { source: sourceIn(members), members }
  })
}

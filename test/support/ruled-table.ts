import { Draft } from '../../src/cluster/draft.ts'
import { applyToPolicy } from '../../src/cluster/policy-edit.ts'
import { refreshed } from '../../src/policy/table/tables.ts'
import { followColumns } from '../../src/tables/follow-columns.ts'
import { historyOfSchemas, knownOf, ORDERS, READ_ALL, selectOf } from './time-travel.ts'

/** `lake.sales.orders` and its rules `r0`, `r1`…, whose schema changes by the real write, without a store. */
export class RuledTable {
  constructor(rules, columns, labels = {}) {
    this.schemas = [columns]
    this.known = knownOf([...rules, READ_ALL], { columns, ...labels })
  }

  get record() {
    return this.known.tables.at(ORDERS)
  }

  get select() {
    return selectOf(this.known)
  }

  get rules() {
    return [...this.known.policy.rules.values()].map(({ stored }) => stored).filter(({ allow }) => !allow)
  }

  /** Returns the ids of the rules that refuse it, and then changes nothing. */
  change(schema, isSelected = true) {
    const { record, known } = this
    const draft = new Draft({ ...known, revision: 1, holds: [] }, 0)
    const facts = historyOfSchemas([...this.schemas, schema], isSelected ? schema : record.columns)
    const table = followColumns(draft, record, refreshed(record, { ...record, ...facts }))
    if (table.state === 'quarantined') return table.reason.rules
    for (const edit of draft.toDelta().edits) applyToPolicy(known.policy, edit)
    known.tables.put(table)
    this.schemas.push(schema)
    return undefined
  }
}

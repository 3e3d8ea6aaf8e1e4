import { bindDecision } from '../../src/policy/bind.ts'
import { decide, mayReadColumn } from '../../src/policy/decide.ts'
import { planColumnMove } from '../../src/policy/plan/column-move.ts'
import { planMove } from '../../src/policy/plan/move.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { effectKey } from '../../src/policy/rule.ts'
import { hasRawAccess, historyOfSchemas, knownOf } from './time-travel.ts'

/** For `outcomesOf`. */
export const PRESENT_CODE = {
  knownOf,
  historyOf: (schemas) => historyOfSchemas(schemas),
  decide: (known, reader, action, name) => decide(resolve(known, name), userPrincipal(...reader), action),
  bind: bindDecision,
  mayRead: (select, _history, name) => mayReadColumn(select, name),
  hasRawAccess,
  planMove,
  planColumnMove,
  effectKey,
}

// How long an engine's Ranger document takes to build. It is built once for each policy version.
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { enginesSchema, isRangerEngine } from '../src/config/engines.ts'
import { rangerDocument } from '../src/engines/ranger/compile/document.ts'
import { Policy } from '../src/policy/policy.ts'
import { parseRule } from '../src/policy/rule.ts'
import { ruleSchema } from '../src/policy/rule-spec.ts'
import { newTable, Tables } from '../src/policy/table/tables.ts'
import { median } from './stage.ts'

const ROUNDS = 9
const columns = ['email', 'region'].map((name, id) => ({ id, name, type: 'string', required: false }))
const engines = enginesSchema.parse([
  { name: 'trino', kind: 'ranger', secret: 's', catalogs: { lake: 'lake' } },
])

/** Ten rules on each table: seven allows, a deny, a mask and a filter. */
function stateWith(count: number) {
  const state = { policy: new Policy(), tables: new Tables(), version: 1 }
  for (let index = 0; index < count / 10; index++) {
    const name = ['lake', `ns${index % 50}`, `t${index}`]
    const table = name.join('.')
    const facts = { uuid: table, location: '', columns, formerColumns: [] }
    state.tables.put({ ...newTable({ kind: 'table', name, ...facts }), revision: 1 })
    for (const rule of [
      ...Array.from({ length: 7 }, (_, team) => ({ allow: 'select', to: `group:team${index + team}` })),
      { deny: 'select', to: 'group:contractors' },
      { mask: 'hash', columns: 'email', except: 'group:fraud' },
      { filter: `region = 'r${index % 5}'`, to: `group:team${index}` },
    ]) {
      const spec = ruleSchema.parse({ id: `r${state.policy.rules.size}`, table, ...rule })
      state.policy.putRule(parseRule({ ...spec, origin: 'api' }))
    }
  }
  return state
}

for (const engine of engines.filter(isRangerEngine)) {
  for (const rules of [5000, 100_000]) {
    const state = stateWith(rules)
    const [times, stalls] = [[] as number[], [] as number[]]
    let bytes = 0
    for (let round = 0; round < ROUNDS; round++) {
      const delay = monitorEventLoopDelay({ resolution: 1 })
      delay.enable()
      await sleep(5)
      const start = performance.now()
      bytes = (await rangerDocument(engine, state)).length
      times.push(performance.now() - start)
      await sleep(5)
      delay.disable()
      stalls.push(delay.max / 1e6)
    }
    const [time, stall] = [times, stalls].map((values) => median(values).toFixed(0))
    console.log(
      `${rules} rules: median ${time} ms, longest stall ${stall} ms, ${(bytes / 1e6).toFixed(1)} MB`,
    )
  }
}

// How long a Ranger document takes to build with 100,000 tagged columns, and with 200 reps in 200 groups.
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as sleep } from 'node:timers/promises'
import { enginesSchema, isRangerEngine } from '../src/config/engines.ts'
import { rangerDocument } from '../src/engines/ranger/compile/document.ts'
import { Policy } from '../src/policy/policy.ts'
import { parseRule } from '../src/policy/rule.ts'
import { ruleSchema } from '../src/policy/rule-spec.ts'
import { newTable, Tables } from '../src/policy/table/tables.ts'

const TABLES = 10_000
const TAGS = 100
const REPS = 200
const columns = Array.from({ length: 10 }, (_, id) => ({
  id,
  name: `c${id}`,
  type: 'string',
  required: false,
}))
const engines = enginesSchema.parse([
  { name: 'trino', kind: 'ranger', secret: 's', catalogs: { lake: 'lake' } },
])

function stateWith(rules: readonly object[], isTagged: boolean) {
  const state = { policy: new Policy(), tables: new Tables(), version: 1 }
  for (const [index, rule] of rules.entries()) {
    const spec = ruleSchema.parse({ id: `r${index}`, namespace: 'lake', ...rule })
    state.policy.putRule(parseRule({ ...spec, origin: 'api' }))
  }
  for (let index = 0; index < TABLES; index++) {
    const name = ['lake', `ns${index % 50}`, `t${index}`]
    const table = newTable({
      kind: 'table',
      name,
      uuid: `${index}`,
      location: '',
      columns,
      formerColumns: [],
    })
    const labels = columns.map(({ id }) => [id, [`tag${(Math.floor(index / 50) + id) % TAGS}`]])
    state.tables.put({ ...table, columnTags: isTagged ? Object.fromEntries(labels) : {}, revision: 1 })
  }
  return state
}

function tagged() {
  const masks = Array.from({ length: TAGS }, (_, id) => ({
    mask: 'hash',
    columnTags: `tag${id}`,
    except: `group:g${id % 10}`,
  }))
  return stateWith(masks, true)
}

function reps() {
  const state = stateWith([{ filter: 'c0 IN user.regions', to: 'group:sales' }], false)
  for (let rep = 0; rep < REPS; rep++)
    for (const kind of ['user', 'group'])
      state.policy.attributes.set(`${kind}:rep${rep}`, { regions: [`${kind}${rep}`] })
  return state
}

for (const engine of engines.filter(isRangerEngine)) {
  for (const make of [tagged, reps]) {
    const state = make()
    const delay = monitorEventLoopDelay({ resolution: 1 })
    delay.enable()
    await sleep(5)
    const [start, cpu] = [performance.now(), process.cpuUsage()]
    const { length } = await rangerDocument(engine, state)
    const [time, used] = [performance.now() - start, process.cpuUsage(cpu).user / 1000]
    await sleep(5)
    delay.disable()
    const [wall, busy, stall] = [time, used, delay.max / 1e6].map((value) => value.toFixed(0))
    console.log(
      `${make.name}: ${wall} ms, ${busy} ms of CPU, longest stall ${stall} ms, ${(length / 1e6).toFixed(1)} MB`,
    )
  }
}

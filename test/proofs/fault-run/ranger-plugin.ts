// Plays Ranger's plugin: it keeps the last document that it downloaded, confirms it by polling again, and decides on it.
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../../support/client.ts'
import { SteppedEngine } from '../../support/engine.ts'
import { NO_ANSWER } from './calls.ts'
import { FEED_SECRET } from './cluster.ts'

const READ_TIMEOUT_MS = 3000
const RETRY_MS = 50

export class RangerPlugin {
  isStalled = false

  constructor(cluster) {
    this.cluster = cluster
    this.engine = new SteppedEngine(cluster.anyReplica().url, { name: 'ranger', secret: FEED_SECRET })
  }

  stall = () => (this.isStalled = true)
  resume = () => (this.isStalled = false)

  /** One poll, of any replica. True if it brought a new document. */
  async poll() {
    this.engine.client = new Client(this.cluster.anyReplica().url)
    const { status } = this.isStalled
      ? NO_ANSWER
      : await this.engine.poll(AbortSignal.timeout(READ_TIMEOUT_MS)).catch(() => NO_ANSWER)
    if (status !== 200 && status !== 304) await sleep(RETRY_MS)
    return status === 200
  }

  /** What the document says of a user, who is in no group, reading one column. It ignores allows, which only narrow that. */
  decide(user, name, column) {
    const [schema, table] = name.split('.')
    const asked = { catalog: 'iceberg', schema, table, column }
    const covers = ([level, { values }]) =>
      level in asked && values.some((value) => matches(value, asked[level]))
    const policies = (this.engine.document?.policies ?? [])
      .filter(({ resources }) => resources.table && Object.entries(resources).every(covers))
      .sort((a, b) => b.policyPriority - a.policyPriority)
    const applies = ({ users = [], groups = [], accesses }) =>
      (users.includes(user) || groups.includes('public')) && accesses.some(({ type }) => type === 'select')
    const first = (items) => policies.flatMap((policy) => policy[items] ?? []).find(applies)
    return {
      isDenied: policies.some(
        (each) => each.denyPolicyItems?.some(applies) && !each.denyExceptions?.some(applies),
      ),
      filter: first('rowFilterPolicyItems')?.rowFilterInfo.filterExpr,
      mask: first('dataMaskPolicyItems')?.dataMaskInfo.valueExpr,
    }
  }
}

/** In Ranger's values, `*` and `?` are wildcards. */
function matches(value, name) {
  if (!/[*?]/.test(value)) return value === name
  const pattern = value.replace(/\W/g, (sign) => ({ '*': '.*', '?': '.' })[sign] ?? `\\${sign}`)
  return new RegExp(`^${pattern}$`).test(name)
}

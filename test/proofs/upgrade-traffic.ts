// The reads and writes that go on through an upgrade, each with the answer that it must get. `carl` is denied
// both tables and `eve` has a filter on them, though both may read the whole catalog. `ada` has only their allows.
import { setTimeout as sleep } from 'node:timers/promises'
import { ok, tablePath } from '../support/client.ts'

export const STEADY = 'sales.steady'

const load = (name) => (client) => client.load(name)
const askForFilters = (name) => (client) => client.post(`${tablePath(name)}/auth`, {})

export class Traffic {
  counts = { 'failed reads': 0, 'forbidden reads': 0, 'writes failed or not in force': 0 }
  hasFailed = false
  moves = 0

  constructor(replicas) {
    this.replicas = replicas
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1
  }

  fail(what, detail) {
    this.count(what)
    this.hasFailed = true
    console.error(`${what}: ${detail}`)
  }

  /** The name of the table that is renamed. Each one is new, so each rename must carry the rules. */
  moving(ahead = 0) {
    return `sales.moving_${this.moves + ahead}`
  }

  async setUp(direct) {
    const rule = (spec) => ok(this.replicas[0].clients.admin.api('POST', '/rules', spec))
    await ok(direct.createNamespace('sales'))
    await rule({ allow: 'all', namespace: 'lake', to: 'user:etl' })
    await rule({ allow: 'select', namespace: 'lake', to: ['user:bob', 'user:carl', 'user:eve'] })
    for (const name of [STEADY, this.moving()]) {
      await ok(direct.create(name))
      await rule({ allow: 'select', table: `lake.${name}`, to: 'user:ada' })
      await rule({ deny: 'select', table: `lake.${name}`, to: 'user:carl' })
      await rule({ filter: "region = 'eu'", table: `lake.${name}`, to: 'user:eve' })
    }
  }

  /** Reads the steady table, and the names around the moving one, which may be empty. */
  async read(replica) {
    for (const name of [STEADY, this.moving(), this.moving(1)]) {
      if (!replica.isUp) break
      const [allowed, filtered, ...refused] = await Promise.all([
        replica.ask('ada', load(name)),
        replica.ask('eve', askForFilters(name)),
        replica.ask('carl', load(name)),
        replica.ask('eve', load(name)),
      ])
      const judge = ({ status, text }, expected, hasLeaked) => {
        const detail = `${name} on the ${replica.release} release answered ${status} ${text.slice(0, 300)}`
        if (status === 200 && hasLeaked) this.fail('forbidden reads', detail)
        else if (status === expected || (status === 404 && name !== STEADY))
          this.count(`reads on ${replica.release}`)
        else this.fail('failed reads', detail)
      }
      judge(allowed, 200, false)
      judge(filtered, 200, !filtered.body?.filter?.length)
      for (const answer of refused) judge(answer, 403, true)
    }
    await sleep(20)
  }

  /** A deny, its deletion and a rename, through `writer`. Each must be in force everywhere when it answers. */
  async write(writer) {
    const id = `no-bob-${this.moves}`
    const [from, to] = [this.moving(), this.moving(1)]
    const deny = { id, deny: 'select', table: `lake.${STEADY}`, to: 'user:bob' }
    const steps = [
      ['rule writes', 'admin', (admin) => admin.api('POST', '/rules', deny), STEADY, { bob: 403 }],
      ['rule writes', 'admin', (admin) => admin.api('DELETE', `/rules/${id}`), STEADY, { bob: 200 }],
      ['renames', 'etl', (etl) => etl.rename(from, to), to, { ada: 200, carl: 403, eve: 403 }],
    ]
    // The load balancer lets all three finish, so that no deny is left behind.
    writer.inFlight++
    for (const [what, user, call, name, expected] of steps) {
      const { status, text } = await writer.ask(user, call)
      if (status < 200 || status >= 300) this.fail('writes failed or not in force', `${status} ${text}`)
      const other = this.replicas.find((each) => each !== writer && each.isUp)
      if (other) await this.requireInForce(`${what} through ${writer.release}`, other, name, expected)
    }
    this.moves++
    writer.inFlight--
  }

  /** `expected` has the status of each user's load. */
  async requireInForce(what, replica, name, expected) {
    const where = `${what}, in force on ${replica.release}`
    const checks = Object.entries(expected).map(async ([user, wanted]) => {
      const { status } = await replica.ask(user, load(name))
      if (status !== wanted) this.fail('writes failed or not in force', `${where}: ${user} got ${status}`)
    })
    await Promise.all(checks)
    this.count(where)
  }
}

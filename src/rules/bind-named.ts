import pLimit from 'p-limit'
import { type Context, findUpstream, upstreamOf } from '../cluster/context.ts'
import { formatName, keyOf, type Name, parentOf } from '../policy/names.ts'
import { literalName, parseScope } from '../policy/scope/scope.ts'
import { observeTable } from '../tables/bind.ts'
import { listTables } from '../upstream/list.ts'

const FEW = 20
const CONCURRENT_FETCHES = 8
const STALL_MS = 5000

/**
 * Binds the tables that rules are about to name, so that each rule belongs to the table its author sees.
 * It never fails and never stalls for long: a deny must be writable while the catalog is down.
 */
export async function bindNamed(context: Context, rules: readonly { table?: string }[]): Promise<void> {
  const names = new Map<string, Name>()
  for (const { table } of rules) {
    const literal = table === undefined ? undefined : literalName(parseScope('table', table))
    const upstream = literal && findUpstream(context, literal)
    if (upstream) names.set(keyOf(literal), [upstream.config.name, ...literal.slice(1)])
  }

  const limit = pLimit(CONCURRENT_FETCHES)
  let stalled: NodeJS.Timeout | undefined
  const attempt: Attempt = (name, load) =>
    limit(load).then(
      () => void stalled?.refresh(),
      (err) =>
        context.log.debug({ err, table: formatName(name) }, 'could not bind a table that a rule names'),
    )
  await new Promise((resolve) => {
    stalled = setTimeout(resolve, STALL_MS)
    void (names.size > FEW ? bindListed : bindEach)(context, [...names.values()], attempt).then(resolve)
  })
  clearTimeout(stalled)
  limit.clearQueue()
}

type Attempt = (name: Name, load: () => Promise<unknown>) => Promise<void>

async function bindEach(context: Context, names: readonly Name[], attempt: Attempt): Promise<void> {
  const load = async (name: Name) =>
    (await observeTable(context, { kind: 'table', name })) ?? observeTable(context, { kind: 'view', name })
  await Promise.all(names.map((name) => attempt(name, () => load(name))))
}

/** One listing of each namespace saves a load of every name that is bound already or does not exist. */
async function bindListed(context: Context, names: readonly Name[], attempt: Attempt): Promise<void> {
  // Another table may have a missing one's name, and would lose its new allows on replacing it.
  const unbound = names.filter((name) => context.ledger.snapshot.tables.at(name)?.missingSince !== null)
  const wanted = new Set(unbound.map(keyOf))
  const namespaces = new Map(unbound.map((name) => [keyOf(parentOf(name)), parentOf(name)]))
  const loads: Promise<void>[] = []
  const list = async (namespace: Name) => {
    for (const table of await listTables(upstreamOf(context, namespace), namespace))
      if (wanted.has(keyOf(table.name))) loads.push(attempt(table.name, () => observeTable(context, table)))
  }
  await Promise.all([...namespaces.values()].map((namespace) => attempt(namespace, () => list(namespace))))
  await Promise.all(loads)
}

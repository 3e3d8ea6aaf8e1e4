import pLimit from 'p-limit'
import { messageOf } from '../../errors.ts'
import type { NamedTable } from '../../policy/hold.ts'
import { formatName, type Name } from '../../policy/names.ts'
import type { TableFacts } from '../../policy/table/tables.ts'
import { checkName } from '../../tables/records.ts'
import { fetchFacts } from '../../upstream/fetch.ts'
import { listNamespaces, listOfKind } from '../../upstream/list.ts'
import type { Upstream } from '../../upstream/upstream.ts'

const MOST_NAMESPACES = 200
const MOST_TABLES = 1000
const CONCURRENCY = 8

/** As much of a catalog as can be read in a minute or so. */
export interface Sample {
  readonly namespaces: Name[]
  readonly tables: (NamedTable & TableFacts)[]
  /** Why each of the other names could not be listed or loaded. */
  readonly problems: Map<string, string>
  isWhole: boolean
}

export async function takeSample(upstream: Upstream): Promise<Sample> {
  const sample: Sample = { namespaces: [], tables: [], problems: new Map(), isWhole: true }
  const attempt = <Result>(name: Name, read: () => Promise<Result>) =>
    read().catch((error) => void sample.problems.set(formatName(name), messageOf(error)))

  const pending = await listNamespaces(upstream, [upstream.config.name])
  let listed: NamedTable[] = []
  for (const namespace of pending) {
    if (sample.namespaces.length >= MOST_NAMESPACES || listed.length >= MOST_TABLES) break
    sample.namespaces.push(namespace)
    await attempt(namespace, async () => {
      listed = listed.concat((await listOfKind(upstream, namespace, 'table')) ?? [])
      pending.push(...(await listNamespaces(upstream, namespace)))
    })
  }
  sample.isWhole = sample.namespaces.length === pending.length && listed.length <= MOST_TABLES

  const limit = pLimit(CONCURRENCY)
  const load = async (table: NamedTable) => {
    await checkName(upstream, table.name)
    const facts = await fetchFacts(upstream, table)
    if (!facts) throw new Error('It is listed, but a load answers 404.')
    return { ...table, ...facts }
  }
  const attemptLoad = (table: NamedTable) => attempt(table.name, () => load(table))
  const loads = listed.slice(0, MOST_TABLES).map((table) => limit(attemptLoad, table))
  for (const table of await Promise.all(loads)) if (table) sample.tables.push(table)
  return sample
}

import pLimit from 'p-limit'
import { HoldfastError, orRefusal } from '../errors.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, type Name } from '../policy/names.ts'
import { listNamespaces, listTables } from '../upstream/list.ts'
import type { Upstream } from '../upstream/upstream.ts'

interface Walk {
  readonly concurrency: number
  readonly signal: AbortSignal
  onListed?(count: number): void
}

/** Every table and view of a catalog, from every page of every namespace. One failed page fails it all. */
export async function listCatalog(upstream: Upstream, walk: Walk): Promise<NamedTable[]> {
  const dialect = await upstream.dialect()
  const limit = pLimit(walk.concurrency)
  let hasEnded = false
  const visited = new Set<string>()
  // By name, since a page can repeat an entry when the list changes while it is read.
  const tables = new Map<string, NamedTable>()

  const isServed = (namespace: Name) =>
    !(orRefusal(() => upstream.checkNamespace(namespace.slice(1), dialect)) instanceof HoldfastError)
  const descend = async (namespace: Name): Promise<void> => {
    const children = await limit(async () => {
      walk.signal.throwIfAborted()
      if (hasEnded) return []
      if (namespace.length > 1) {
        for (const table of await listTables(upstream, namespace)) tables.set(formatName(table.name), table)
        walk.onListed?.(tables.size)
      }
      return listNamespaces(upstream, namespace)
    })
    const unvisited = children.filter((child) => !visited.has(formatName(child)) && isServed(child))
    for (const child of unvisited) visited.add(formatName(child))
    await Promise.all(unvisited.map(descend))
  }
  try {
    await descend([upstream.config.name])
    return [...tables.values()]
  } finally {
    hasEnded = true
  }
}

// Whether a table is gone. A 404 alone does not prove it. Catalogs also answer 404 for a table whose metadata file
// is missing, which is still listed, and for every table in a paused warehouse, which lists nothing at all.

import type { NamedTable } from '../policy/hold.ts'
import { type Name, parentOf, sameName, sameSpelling } from '../policy/names.ts'
import { type Fingerprinted, isSameTable } from '../policy/table/fingerprint.ts'
import { fetchFacts, namespaceExists } from './fetch.ts'
import { listNamespaces, listOfKind } from './list.ts'
import type { Upstream } from './upstream.ts'

/** Whether the catalog shows that this table is no longer at its name. */
export async function hasLeft(upstream: Upstream, table: NamedTable & Fingerprinted): Promise<boolean> {
  const facts = await fetchFacts(upstream, table)
  return facts ? !isSameTable(table, facts) : isUnlisted(upstream, table)
}

/** Whether the table is missing from its namespace's list, in a catalog that is listing normally. */
export async function isUnlisted(
  upstream: Upstream,
  table: NamedTable & { uuid?: string },
): Promise<boolean> {
  const { kind, name, uuid } = table
  const listed = await listOfKind(upstream, parentOf(name), kind)
  if (!listed) return isNamespaceGone(upstream, parentOf(name))
  if (listed.length === 0) return listsAnything(upstream)
  // A catalog that ignores case may list it under another spelling. A load shows whether that is the same table.
  for (const entry of listed.filter((each) => sameName(each.name, name))) {
    if (!uuid || sameSpelling(entry.name, name)) return false
    const facts = await fetchFacts(upstream, entry)
    if (!facts || isSameTable({ ...table, uuid }, facts)) return false
  }
  return true
}

/** A namespace's tables and views. Undefined if the catalog may only seem to have none there. */
export async function listReliably(upstream: Upstream, namespace: Name): Promise<NamedTable[] | undefined> {
  const tables = await listOfKind(upstream, namespace, 'table')
  if (!tables) return (await isNamespaceGone(upstream, namespace)) ? [] : undefined
  if (tables.length === 0 && !(await listsAnything(upstream))) return undefined
  return [...tables, ...((await listOfKind(upstream, namespace, 'view')) ?? [])]
}

export async function isNamespaceGone(upstream: Upstream, namespace: Name): Promise<boolean> {
  return !(await namespaceExists(upstream, namespace)) && listsAnything(upstream)
}

async function listsAnything(upstream: Upstream): Promise<boolean> {
  return (await listNamespaces(upstream, [upstream.config.name], 1)).length > 0
}

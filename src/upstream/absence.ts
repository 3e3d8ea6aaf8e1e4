// Whether a table is gone. One 404 does not show it: catalogs say that of a missing metadata file, which is still
// listed, and of every table in a paused warehouse, which lists nothing at all.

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

/** Whether a list that can be believed leaves the table out. */
export async function isUnlisted(
  upstream: Upstream,
  table: NamedTable & { uuid?: string },
): Promise<boolean> {
  const { kind, name, uuid } = table
  const listed = await listOfKind(upstream, parentOf(name), kind)
  if (!listed) return isNamespaceGone(upstream, parentOf(name))
  if (listed.length === 0) return listsAnything(upstream)
  // A catalog that ignores case may list it in another, unless a load shows that one to be another table.
  for (const entry of listed.filter((each) => sameName(each.name, name))) {
    if (!uuid || sameSpelling(entry.name, name)) return false
    const facts = await fetchFacts(upstream, entry)
    if (!facts || isSameTable({ ...table, uuid }, facts)) return false
  }
  return true
}

export async function isNamespaceGone(upstream: Upstream, namespace: Name): Promise<boolean> {
  return !(await namespaceExists(upstream, namespace)) && listsAnything(upstream)
}

async function listsAnything(upstream: Upstream): Promise<boolean> {
  return (await listNamespaces(upstream, [upstream.config.name], 1)).length > 0
}

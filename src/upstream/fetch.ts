// The tables and namespaces that Holdfast loads from an upstream for itself. A 404 means that there is nothing to
// load, and any other failure is thrown. It takes more to show that a table is gone: see `absence.ts`.
import { z } from 'zod'
import { type Answer, isSuccess } from '../iceberg/answer.ts'
import { type LoadResult, parseLoadResult } from '../iceberg/load-result.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, leafOf, type Name, parentOf } from '../policy/names.ts'
import type { TableFacts } from '../policy/table/tables.ts'
import { isUnsupported } from './dialect.ts'
import type { Upstream } from './upstream.ts'

const namespaceSchema = z.object({ properties: z.record(z.string(), z.unknown()).nullish() })

export const pathOf = ({ kind, name }: NamedTable, ...below: string[]) => ({
  namespace: parentOf(name),
  segments: [`${kind}s`, leafOf(name), ...below],
})

export async function fetchFacts(upstream: Upstream, table: NamedTable): Promise<TableFacts | undefined> {
  return (await inspect(upstream, table))?.facts
}

export async function inspect(upstream: Upstream, table: NamedTable): Promise<LoadResult | undefined> {
  return resultOf(upstream, table, await load(upstream, table))
}

/** Like `fetchFacts`, except that a catalog without views counts as having no view at the name. */
export async function findFacts(upstream: Upstream, table: NamedTable): Promise<TableFacts | undefined> {
  const answer = await load(upstream, table)
  return table.kind === 'view' && isUnsupported(answer) ? undefined : resultOf(upstream, table, answer)?.facts
}

/** The table or view at a name: the two share one set of names. */
export async function findTableOrView(
  upstream: Upstream,
  name: Name,
): Promise<(NamedTable & { facts: TableFacts }) | undefined> {
  for (const kind of ['table', 'view'] as const) {
    const facts = await findFacts(upstream, { kind, name })
    if (facts) return { kind, name, facts }
  }
  return undefined
}

/** A namespace's properties, if it exists. */
export async function fetchNamespace(
  upstream: Upstream,
  namespace: Name,
): Promise<Record<string, unknown> | undefined> {
  const answer = await upstream.send({ method: 'GET', namespace, segments: [], identity: 'service' })
  if (answer.status === 404) return undefined
  return upstream.parse(namespaceSchema, answer, formatName(namespace)).properties ?? {}
}

export async function namespaceExists(upstream: Upstream, namespace: Name): Promise<boolean> {
  return (await fetchNamespace(upstream, namespace)) !== undefined
}

function load(upstream: Upstream, table: NamedTable): Promise<Answer<Buffer>> {
  const query: Record<string, string> = table.kind === 'table' ? { snapshots: 'refs' } : {}
  return upstream.send({ method: 'GET', ...pathOf(table), query, identity: 'service' })
}

function resultOf(upstream: Upstream, table: NamedTable, answer: Answer<Buffer>): LoadResult | undefined {
  if (isSuccess(answer)) return parseLoadResult(table.kind, answer.body)
  if (answer.status === 404) return undefined
  throw upstream.unexpected(answer, formatName(table.name))
}

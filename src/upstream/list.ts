// The lists that Holdfast reads from an upstream for itself.
import { z } from 'zod'
import type { Answer } from '../iceberg/answer.ts'
import type { Identifier } from '../iceberg/names.ts'
import type { NamedTable } from '../policy/hold.ts'
import { isWithin, type Name, parentOf, sameName } from '../policy/names.ts'
import type { TableKind } from '../policy/table/tables.ts'
import { isUnsupported } from './dialect.ts'
import type { Upstream, UpstreamRequest } from './upstream.ts'

const PAGE_SIZE = 1000
const nextPage = { 'next-page-token': z.string().nullish() }
// Checked in place: a schema would copy every entry of a long list.
const isIdentifier = (item: Partial<Identifier> | null): boolean =>
  typeof item?.name === 'string' &&
  Array.isArray(item.namespace) &&
  item.namespace.every((level) => typeof level === 'string')
export const tablesPageSchema = z.looseObject({
  identifiers: z.custom<Identifier[]>((items) => Array.isArray(items) && items.every(isIdentifier)).nullish(),
  ...nextPage,
})
export const namespacesPageSchema = z.looseObject({
  namespaces: z.array(z.array(z.string())).nullish(),
  ...nextPage,
})

/** The tables and views directly in a namespace. */
export async function listTables(
  upstream: Upstream,
  namespace: Name,
  maxPages?: number,
): Promise<NamedTable[]> {
  const kinds = ['table', 'view'] as const
  const lists = await Promise.all(kinds.map((kind) => listOfKind(upstream, namespace, kind, maxPages)))
  return lists.flatMap((list) => list ?? [])
}

/** Undefined if the catalog has no such list, which is not the same as an empty one. */
export async function listOfKind(
  upstream: Upstream,
  namespace: Name,
  kind: TableKind,
  maxPages?: number,
): Promise<NamedTable[] | undefined> {
  const pages = await readPages(upstream, {
    request: { namespace, segments: [`${kind}s`] },
    schema: tablesPageSchema,
    what: `a list of ${kind}s`,
    meansNoList: (answer) => answer.status === 404 || (kind === 'view' && isUnsupported(answer)),
    maxPages,
  })
  return pages
    ?.flatMap((page) => page.identifiers ?? [])
    .map(({ name }) => ({ kind, name: [...namespace, name] }))
}

/** The namespaces directly in `parent`, which may be the catalog itself. */
export async function listNamespaces(upstream: Upstream, parent: Name, maxPages?: number): Promise<Name[]> {
  const { separator } = await upstream.dialect()
  const isRoot = parent.length === 1
  const pages = await readPages(upstream, {
    request: { segments: ['namespaces'], query: isRoot ? {} : { parent: parent.slice(1).join(separator) } },
    schema: namespacesPageSchema,
    what: 'a list of namespaces',
    // Every catalog has a top level, so a 404 there is a wrong URL or prefix. A 403 hides what may be there.
    meansNoList: (answer) =>
      !isRoot && (answer.status === 404 || (isUnsupported(answer) && answer.status !== 403)),
    maxPages,
  })
  // A catalog without nested namespaces may ignore `parent` and list the top level again.
  return (pages ?? [])
    .flatMap((page) => page.namespaces ?? [])
    .map((levels) => [upstream.config.name, ...levels])
    .filter((name) => name.length > parent.length && isWithin(name, parent))
}

/** Whether the parent's list is not empty and lacks this name, ignoring case. */
export async function isLeftOut(
  upstream: Upstream,
  { kind, name }: { kind: TableKind | 'namespace'; name: Name },
): Promise<boolean> {
  const siblings =
    kind === 'namespace'
      ? await listNamespaces(upstream, parentOf(name))
      : ((await listOfKind(upstream, parentOf(name), kind)) ?? []).map((table) => table.name)
  return siblings.length > 0 && !siblings.some((sibling) => sameName(sibling, name))
}

/** Whether the catalog lists the table, and each namespace above it, under this name. */
export async function isListedName(upstream: Upstream, table: NamedTable): Promise<boolean> {
  for (let name = parentOf(table.name); name.length > 1; name = parentOf(name))
    if (await isLeftOut(upstream, { kind: 'namespace', name })) return false
  return !(await isLeftOut(upstream, table))
}

/** Everything in and below a namespace. Namespaces come after those inside them, ending with this one. */
export async function listContents(
  upstream: Upstream,
  namespace: Name,
): Promise<{ tables: NamedTable[]; namespaces: Name[] }> {
  const contents = { tables: await listTables(upstream, namespace), namespaces: [] as Name[] }
  for (const child of await listNamespaces(upstream, namespace)) {
    const below = await listContents(upstream, child)
    contents.tables = contents.tables.concat(below.tables)
    contents.namespaces = contents.namespaces.concat(below.namespaces)
  }
  contents.namespaces.push(namespace)
  return contents
}

interface Listing<Page> {
  readonly request: Pick<UpstreamRequest, 'namespace' | 'segments' | 'query'>
  readonly schema: z.ZodType<Page>
  readonly what: string
  /** Whether this answer to the first page means that there is no such list. */
  meansNoList(answer: Answer): boolean
  readonly maxPages: number | undefined
}

async function readPages<Page extends { 'next-page-token'?: string | null }>(
  upstream: Upstream,
  { request, schema, what, meansNoList, maxPages = Number.POSITIVE_INFINITY }: Listing<Page>,
): Promise<Page[] | undefined> {
  const pages: Page[] = []
  const tokens = new Set<string>()
  for (let pageToken = ''; pages.length < maxPages; ) {
    const query = { ...request.query, pageToken, pageSize: String(PAGE_SIZE) }
    const answer = await upstream.send({ ...request, method: 'GET', query, identity: 'service' })
    if (pages.length === 0 && meansNoList(answer)) return undefined
    const page = upstream.parse(schema, answer, what)
    pages.push(page)
    pageToken = page['next-page-token'] ?? ''
    if (!pageToken) break
    if (tokens.has(pageToken)) throw upstream.failure(`repeats a page of ${what}`)
    tokens.add(pageToken)
  }
  return pages
}

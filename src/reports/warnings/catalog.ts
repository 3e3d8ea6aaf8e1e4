// Asks the catalogs about names that Holdfast has no record of. It stores nothing, never fails and never waits long.
import pLimit from 'p-limit'
import { type Context, upstreamOf } from '../../cluster/context.ts'
import type { NamedTable } from '../../policy/hold.ts'
import { keyOf, leafOf, type Name, parentOf } from '../../policy/names.ts'
import { globOf, isLiteralGlob, matchesGlob } from '../../policy/scope/glob.ts'
import type { Scope } from '../../policy/scope/scope.ts'
import { newTable, refreshed, type Table } from '../../policy/table/tables.ts'
import { findFacts, findTableOrView, namespaceExists } from '../../upstream/fetch.ts'
import { listNamespaces, listTables } from '../../upstream/list.ts'
import type { Upstream } from '../../upstream/upstream.ts'

export interface CatalogLimits {
  /** How many lists and tables may be asked for. */
  readonly requests: number
  /** How much is read of a list of tables that a pattern is tried on. All of it by default. */
  readonly pages?: number
  /** After this long without an answer, a catalog is asked no more. */
  readonly stallMs: number
  readonly totalMs: number
}

/** What a scope matches in the catalogs. */
export interface Matches {
  readonly namespaces: Name[]
  readonly tables: NamedTable[]
  /** False if a catalog failed, or a limit was reached. */
  isWhole: boolean
}

const CONCURRENT_FETCHES = 8
/** A list whose pages are this long may go on. Catalogs that cap a page do so at no less. */
const FULL_PAGE = 100
/** Up to this many named tables are loaded one by one, since their namespaces may be huge. */
const FEW = 20

export class CatalogReader {
  private readonly limit = pLimit(CONCURRENT_FETCHES)
  private readonly namespaceLists = new Map<string, Promise<Name[] | undefined>>()
  private readonly tableLists = new Map<string, Promise<Map<string, NamedTable> | undefined>>()
  private readonly loads = new Map<string, Promise<Table | null | undefined>>()
  private readonly probes = new Map<string, Promise<boolean | undefined>>()
  private readonly stalled = new Set<string>()
  private requests = 0
  private lookups = 0
  private deadline: number | undefined

  constructor(
    private readonly context: Context,
    private readonly limits: CatalogLimits,
  ) {}

  /** As a record that is not stored. Null if there is no such table, and undefined if that is not known. */
  async tableAt(written: Name): Promise<Table | null | undefined> {
    const isFew = ++this.lookups <= FEW
    if (isFew) {
      const found = await this.once(this.loads, written, (upstream) =>
        findTableOrView(upstream, written).then((table) => (table ? this.recordOf(table) : null)),
      )
      if (found !== null) return found
    }
    // Rules ignore case, and most catalogs do not.
    const parents = await this.namespacesLike(literalLevels(parentOf(written)))
    if (!parents.isWhole) return undefined
    for (const parent of parents.namespaces) {
      const listed = await this.tablesIn(parent, isFew ? 1 : undefined)
      const match = listed?.get(keyOf(written))
      if (!listed || match) return match && this.load(match)
    }
    return null
  }

  load(table: NamedTable): Promise<Table | null | undefined> {
    return this.once(
      this.loads,
      table.name,
      (upstream) =>
        findFacts(upstream, table).then((facts) => (facts ? this.recordOf({ ...table, facts }) : null)),
      table.kind,
    )
  }

  /** The namespaces that a scope names or, for a pattern of tables, those tables. `inside` adds all they hold. */
  async matching({ type, levels }: Scope, inside: boolean): Promise<Matches> {
    const found = await this.namespacesLike(type === 'table' ? levels.slice(0, -1) : levels)
    const leaf = type === 'table' ? levels.at(-1) : undefined
    const { pages } = this.limits
    const visit = async (namespace: Name): Promise<void> => {
      const [tables, children] = await Promise.all([
        namespace.length > 1 ? this.tablesIn(namespace, pages) : new Map<string, NamedTable>(),
        leaf ? [] : this.namespacesIn(namespace),
      ])
      found.isWhole &&=
        tables !== undefined && tables.size < (pages ?? Infinity) * FULL_PAGE && children !== undefined
      for (const table of tables?.values() ?? [])
        if (!leaf || matchesGlob(leaf, leafOf(table.name))) found.tables.push(table)
      await Promise.all(children?.map(visit) ?? [])
    }
    if (leaf || inside) await Promise.all(found.namespaces.map(visit))
    return leaf ? { ...found, namespaces: [] } : found
  }

  async namespacesLike([catalog, ...levels]: Scope['levels']): Promise<Matches> {
    const catalogs = this.context.config.catalogs.filter(({ name }) => catalog && matchesGlob(catalog, name))
    let [namespaces, isWhole] = [catalogs.map(({ name }): Name => [name]), true]
    for (const level of levels) {
      const below = async (parent: Name): Promise<Name[]> => {
        const listed = await this.namespacesIn(parent)
        const matches = listed?.filter((name) => matchesGlob(level, name[parent.length] ?? '')) ?? []
        if (matches.length > 0) return matches.map((name) => name.slice(0, parent.length + 1))
        // Some catalogs do not list nested namespaces.
        const name = [...parent, ...level.pieces]
        const exists =
          listed && isLiteralGlob(level) && parent.length > 1
            ? await this.once(this.probes, name, (upstream) => namespaceExists(upstream, name))
            : listed && false
        isWhole &&= exists !== undefined
        return exists ? [name] : []
      }
      namespaces = (await Promise.all(namespaces.map(below))).flat()
    }
    return { namespaces, tables: [], isWhole }
  }

  namespacesIn(parent: Name): Promise<Name[] | undefined> {
    return this.once(this.namespaceLists, parent, (upstream) => listNamespaces(upstream, parent))
  }

  /** By `keyOf` their names. */
  tablesIn(namespace: Name, pages?: number): Promise<Map<string, NamedTable> | undefined> {
    const list = async (upstream: Upstream) =>
      new Map((await listTables(upstream, namespace, pages)).map((table) => [keyOf(table.name), table]))
    return this.once(this.tableLists, namespace, list, String(pages))
  }

  /** A table that has a record keeps its labels and former names. */
  private recordOf({ kind, name, facts }: NonNullable<Awaited<ReturnType<typeof findTableOrView>>>): Table {
    const known = this.context.replica.current().tables.at(name)
    return known?.uuid === facts.uuid
      ? refreshed(known, facts)
      : { ...newTable({ kind, name, ...facts }), revision: 0 }
  }

  private once<Answer>(
    answers: Map<string, Promise<Answer | undefined>>,
    name: Name,
    question: (upstream: Upstream) => Promise<Answer>,
    variant = '',
  ): Promise<Answer | undefined> {
    const key = JSON.stringify([name, variant])
    const answer = answers.get(key) ?? this.ask(name, question)
    if (this.requests <= this.limits.requests) answers.set(key, answer)
    return answer
  }

  private async ask<Answer>(
    name: Name,
    question: (upstream: Upstream) => Promise<Answer>,
  ): Promise<Answer | undefined> {
    const { context, limits } = this
    if (++this.requests > limits.requests) return undefined
    this.deadline ??= performance.now() + limits.totalMs
    const { deadline } = this
    const catalog = keyOf(name.slice(0, 1))
    return this.limit(async () => {
      const left = Math.min(limits.stallMs, deadline - performance.now())
      if (left <= 0 || this.stalled.has(catalog) || context.hangUp?.aborted) return undefined
      let timer: NodeJS.Timeout | undefined
      const givenUp = new Promise<undefined>((resolve) => {
        timer = setTimeout(() => resolve(void this.stalled.add(catalog)), left)
      })
      try {
        return await Promise.race([question(upstreamOf(context, name)), givenUp])
      } catch (err) {
        context.log.debug({ err }, 'could not ask the catalog about a name in a rule')
        return undefined
      } finally {
        clearTimeout(timer)
      }
    })
  }
}

export const literalLevels = (name: Name): Scope['levels'] => name.map((level) => globOf([level]))

import { randomBytes } from 'node:crypto'
import { afterAll, inject, onTestFinished, vi } from 'vitest'
import { TableWriter } from '../../peers/table-writer.ts'
import { COLUMNS } from './client.ts'
import { useLab } from './lab.ts'
import { measure } from './scrape.ts'

export const ORDERS = [
  { id: 1, email: 'ada@example.com', region: 'eu', amount: 10 },
  { id: 2, email: 'bob@example.com', region: 'us', amount: 20 },
  { id: 3, email: 'carl', region: 'eu', amount: 30 },
  { id: 4, email: 'ada', region: 'uk', amount: 40 },
]

export const idsOf = (rows) => rows.map(({ id }) => Number(id))

export const localPath = (location) => location.replace(/^file:\/*/, '/')

/** Rows in `eu` that take at least this many bytes in a file. */
export const bulkyRows = (bytes) =>
  Array.from({ length: 10 }, (_, id) => ({
    id,
    region: 'eu',
    email: randomBytes(bytes / 10).toString('base64'),
  }))

/** How many files a replica has rewritten. */
export const rewritesOf = async ({ url }) =>
  (await measure(url, 'filtered_rewrite_seconds_count', { result: 'done' })) ?? 0

/** Moves this process's clock for the rest of the test. It goes on ticking. */
export function moveClockBy(ms) {
  const now = Date.now
  const moved = vi.spyOn(Date, 'now').mockImplementation(() => now() + ms)
  onTestFinished(() => moved.mockRestore())
}

/**
 * A lab with filtered reads on, and a `writer` that goes round it to the catalog. `settings` may be an async function,
 * and its `writer` has that client's properties.
 */
export function useFilteredLab(settings = {}) {
  const lab = useLab(async () => {
    const { catalog, warehouse } = inject('services')
    const { writer, ...own } = typeof settings === 'function' ? await settings() : settings
    lab.writer = await TableWriter.start(catalog, writer)
    return { filteredReads: {}, catalog: { storage: { root: warehouse } }, ...own }
  })
  afterAll(() => lab.writer?.stop())

  /** A table of `ORDERS` in a new namespace. Analysts may select it, under these restrictions. */
  lab.orders = async (restrictions = [{ filter: "region = 'eu'" }], definition = {}) => {
    const ns = await lab.namespace()
    const name = `${ns}.orders`
    const { location } = await lab.writer.create(name, { fields: COLUMNS, ...definition })
    const { files, snapshot } = await lab.writer.append(name, ORDERS)
    const rule = (spec) => lab.rule({ table: `lake.${name}`, to: 'group:analysts', ...spec })
    const allow = await rule({ allow: 'select' })
    for (const each of restrictions) await rule(each)
    return { ns, name, location, files, snapshot, allow, rule }
  }
  return lab
}

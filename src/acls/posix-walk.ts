// Walks a folder by descriptor. Each path is opened through its parent's without following links, and then
// named only as /proc/self/fd/N, so a link swapped in at any moment cannot lead the walk out of the root.
import { constants, type Stats } from 'node:fs'
import { type FileHandle, open, opendir } from 'node:fs/promises'

export interface Opened {
  readonly handle: FileHandle
  readonly stats: Stats
  /** Its path from the folder being walked. Names are bytes, kept as Latin-1, since they need not be UTF-8. */
  readonly segments: readonly string[]
}

// Linux's flag for a descriptor that only names a file: it needs no permission, and cannot block on a pipe.
const O_PATH = 0o10000000
/** The most names of one folder that are sorted at once. A larger folder is listed again for each page. */
const PAGE = 20_000

export const isMissing = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === 'ENOENT'

export const closeAll = (paths: readonly Opened[]): Promise<unknown> =>
  Promise.all(paths.map(({ handle }) => handle.close()))

/** The root and each folder from it down to `path`, or undefined if one is missing. The caller closes them. */
export async function openFolders(root: string, path: string): Promise<Opened[] | undefined> {
  // A root that is missing is not mounted: that is a failure, not a folder with nothing to revoke.
  const chain = [await withStats(await open(root, O_PATH), [])]
  try {
    for (const name of path.split('/').filter(Boolean)) {
      const child = await openChild(chain.at(-1) as Opened, Buffer.from(name).toString('latin1'))
      if (!child) return void (await closeAll(chain))
      chain.push({ ...child, segments: [] })
      if (!child.stats.isDirectory())
        throw new Error(
          `${name} is ${child.stats.isSymbolicLink() ? 'a link, which is never followed' : 'not a folder'}`,
        )
    }
    return chain
  } catch (error) {
    await closeAll(chain)
    throw error
  }
}

/**
 * The files and folders in `top` that come after the path `after`, in batches that are closed when the next
 * is asked for. A folder is listed only after its own batch, so a file made meanwhile inherits or is listed.
 */
export async function* walk(
  top: Opened,
  after: readonly string[],
  size: number,
  page = PAGE,
): AsyncGenerator<Opened[]> {
  let pending: Opened[] = []

  async function* flush() {
    if (pending.length > 0) yield pending
    await closeAll(pending)
    pending = []
  }

  async function* visit(folder: Opened, [start = '', ...below]: readonly string[]): AsyncGenerator<Opened[]> {
    let mayHaveFolders = start !== ''
    for await (const names of below.length > 0 ? [] : pages(folder, start, page, false)) {
      while (names.length > 0) {
        const next = names.splice(0, size - pending.length)
        const results = await Promise.allSettled(next.map((name) => openChild(folder, name)))
        for (const result of results) {
          const child = result.status === 'fulfilled' ? result.value : undefined
          if (child?.stats.isDirectory()) mayHaveFolders = true
          if (child?.stats.isDirectory() || child?.stats.isFile()) pending.push(child)
          else await child?.handle.close()
        }
        for (const result of results) if (result.status === 'rejected') throw result.reason
        if (pending.length >= size) yield* flush()
      }
    }
    if (below.length > 0) yield* descend(folder, start, below)
    if (!mayHaveFolders) return
    for await (const names of pages(folder, below.length > 0 ? start : '', page, true)) {
      for (const name of names) yield* descend(folder, name, [])
    }
  }

  async function* descend(parent: Opened, name: string, rest: readonly string[]) {
    const folder = await openChild(parent, name)
    try {
      if (!folder?.stats.isDirectory()) return
      if (pending.some(({ stats }) => stats.ino === folder.stats.ino)) yield* flush()
      yield* visit(folder, rest)
    } finally {
      await folder?.handle.close()
    }
  }

  try {
    yield* visit(top, after)
    yield* flush()
  } finally {
    await closeAll(pending)
  }
}

/** The names after `start`, in order. */
async function* pages(folder: Opened, start: string, size: number, onlyFolders: boolean) {
  for (let after: string | undefined = start; after !== undefined; ) {
    let names: string[] = []
    let ceiling: string | undefined
    const keepLowest = () => {
      names = names.sort().slice(0, size)
      ceiling = names[size - 1]
    }
    const listing = await opendir(nameOf(folder), { encoding: 'latin1', bufferSize: 1024 })
    for await (const entry of listing) {
      const isInPage = entry.name > after && (ceiling === undefined || entry.name < ceiling)
      if (isInPage && (!onlyFolders || entry.isDirectory()) && names.push(entry.name) >= 2 * size)
        keepLowest()
    }
    keepLowest()
    after = ceiling
    yield names
  }
}

const nameOf = ({ handle }: Opened) => `/proc/self/fd/${handle.fd}`

async function openChild(parent: Opened, name: string): Promise<Opened | undefined> {
  const path = Buffer.from(`${nameOf(parent)}/${name}`, 'latin1')
  try {
    return await withStats(await open(path, O_PATH | constants.O_NOFOLLOW), [...parent.segments, name])
  } catch (error) {
    if (isMissing(error)) return undefined
    throw error
  }
}

async function withStats(handle: FileHandle, segments: readonly string[]): Promise<Opened> {
  try {
    return { handle, segments, stats: await handle.stat() }
  } catch (error) {
    await handle.close()
    throw error
  }
}

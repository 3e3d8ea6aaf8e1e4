// The cache's store in a local folder, which only one replica uses.
import { randomUUID } from 'node:crypto'
import { mkdir, open, readdir, readFile, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import pLimit from 'p-limit'
import { type Content, type Listed, outOfSpace, type Range, type Store, storeFailure } from './store.ts'

const PRIVATE = { recursive: true, mode: 0o700 }
const PARTIAL = /^partial\/[0-9a-f-]{36}$/
const CHUNK = 1 << 20

export class Folder implements Store {
  readonly isShared = false
  /** Some file systems leave a file that is being replaced out of a listing. And an empty folder may be removed. */
  private readonly exclusive = pLimit(1)

  private constructor(private readonly root: string) {}

  static async open(root: string): Promise<Folder> {
    const folder = new Folder(root)
    await mkdir(root, PRIVATE).catch(fail)
    for (const { path } of await folder.list('partial/')) if (PARTIAL.test(path)) await folder.remove(path)
    return folder
  }

  async list(prefix: string): Promise<Listed[]> {
    const parent = prefix.slice(0, prefix.lastIndexOf('/') + 1)
    const children = await this.exclusive(() =>
      readdir(join(this.root, parent), { withFileTypes: true }).catch(absentOrFail),
    )
    const listed = (children ?? []).map(async (child) => {
      const path = parent + child.name
      if (!path.startsWith(prefix)) return []
      if (child.isDirectory()) return this.list(`${path}/`)
      const found = child.isFile() && (await stat(join(this.root, path)).catch(absentOrFail))
      return found ? [{ path, size: found.size, modified: found.mtimeMs }] : []
    })
    return (await Promise.all(listed)).flat()
  }

  get(path: string): Promise<string | undefined> {
    return readFile(join(this.root, path), 'utf8').catch(absentOrFail)
  }

  put(path: string, text: string): Promise<void> {
    return this.write(path, text, { flush: false }).catch(fail)
  }

  /** Flushed, because after a power cut a file could otherwise have the right size and the wrong bytes. */
  async upload(path: string, content: Content): Promise<void> {
    if (Buffer.isBuffer(content)) return this.write(path, content, { flush: true }).catch(fail)
    await writeFile(content.path, '', { flag: 'r+', flush: true }).catch(fail)
    await this.move(content.path, path).catch(fail)
  }

  async size(path: string): Promise<number | undefined> {
    return (await stat(join(this.root, path)).catch(absentOrFail))?.size
  }

  async read(path: string, { start, end }: Range) {
    const file = await open(join(this.root, path)).catch(absentOrFail)
    if (!file) return undefined
    try {
      const { size } = await file.stat()
      return { size, body: file.createReadStream({ start, end, highWaterMark: CHUNK }) }
    } catch (error) {
      await file.close()
      return fail(error)
    }
  }

  async remove(path: string): Promise<void> {
    await rm(join(this.root, path), { force: true }).catch(fail)
    await this.exclusive(async () => {
      for (let parent = dirname(path); parent.includes('/'); parent = dirname(parent)) {
        await rmdir(join(this.root, parent))
      }
    }).catch(() => {
      // It stops at the first folder that is not empty.
    })
  }

  close(): void {}

  private async write(path: string, data: string | Buffer, { flush }: { flush: boolean }): Promise<void> {
    const partial = join(this.root, 'partial', randomUUID())
    try {
      await mkdir(dirname(partial), PRIVATE)
      await writeFile(partial, data, { flush })
      await this.move(partial, path)
    } catch (error) {
      await rm(partial, { force: true })
      throw error
    }
  }

  private move(from: string, path: string): Promise<void> {
    const to = join(this.root, path)
    return this.exclusive(async () => {
      await mkdir(dirname(to), PRIVATE)
      await rename(from, to)
    })
  }
}

function fail(error: unknown): never {
  const { code } = error as NodeJS.ErrnoException
  throw code === 'ENOSPC' || code === 'EDQUOT' ? outOfSpace(error) : storeFailure(error)
}

const absentOrFail = (error: NodeJS.ErrnoException): undefined =>
  error.code === 'ENOENT' ? undefined : fail(error)

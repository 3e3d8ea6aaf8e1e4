import { mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'

/** A folder of this replica's own. Those that crashed ones left hold copies of raw files, and are removed. */
export async function makeScratch(parent: string): Promise<string> {
  await mkdir(parent, { recursive: true, mode: 0o700 })
  for (const name of await readdir(parent)) {
    const [, pid] = /^replica-(\d+)-/.exec(name) ?? []
    const folder = join(parent, name)
    if (pid && (await isAbandoned(folder, Number(pid)))) await rm(folder, { recursive: true, force: true })
  }
  return mkdtemp(join(parent, `replica-${process.pid}-`))
}

async function isAbandoned(folder: string, pid: number): Promise<boolean> {
  // In a container, every start has the same pid.
  if (pid === process.pid) return (await stat(folder)).mtimeMs < performance.timeOrigin
  try {
    return !process.kill(pid, 0)
  } catch {
    return true
  }
}

// Keeps a person's tokens on disk: one file for each server, which only they can read.
import { createHash, randomUUID } from 'node:crypto'
import { mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'

// Longer than a renewal can take, so an older lock is one whose process died.
const STALE_LOCK_MS = 20_000
const LOCK_POLL_MS = 50

const signInSchema = z.object({
  issuer: z.string(),
  clientId: z.string(),
  clockTolerance: z.number(),
  accessToken: z.string(),
  refreshToken: z.string().optional(),
  renewAt: z.number(),
  expiresAt: z.number(),
})

export type SavedSignIn = z.output<typeof signInSchema>

/** The scheme, host, port and path all count: two Holdfasts can share a host. */
function serverOf(url: string): string {
  if (!URL.canParse(url) || !/^https?:/i.test(url))
    throw new Error(`${url} is not an http:// or https:// URL.`)
  const { origin, pathname } = new URL(url)
  return origin + pathname.replace(/\/+$/, '')
}

export class SignInFile {
  private readonly folder = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'holdfast')
  private readonly server: string
  readonly path: string

  constructor(url: string) {
    this.server = serverOf(url)
    const key = createHash('sha256').update(this.server).digest('hex').slice(0, 32)
    this.path = join(this.folder, `sign-in-${key}.json`)
  }

  async read(): Promise<SavedSignIn | undefined> {
    const text = await readFile(this.path, 'utf8').catch((error) => {
      if (error.code !== 'ENOENT') throw error
    })
    if (text === undefined) return undefined
    try {
      return signInSchema.extend({ server: z.literal(this.server) }).parse(JSON.parse(text))
    } catch {
      // Not the parser's message, which would quote a token.
      throw new Error(`${this.path} is damaged. Run holdfast login --url ${this.server}`)
    }
  }

  /** Call it under `locked`. A reader sees the old file or the new one, never a part. */
  async write(signIn: SavedSignIn): Promise<void> {
    const draft = `${this.path}.${randomUUID()}`
    await writeFile(draft, JSON.stringify({ ...signIn, server: this.server }), { mode: 0o600, flag: 'wx' })
    await rename(draft, this.path)
  }

  remove(): Promise<void> {
    return rm(this.path, { force: true })
  }

  /** A provider may end the whole sign-in if a refresh token is used twice, so commands take turns. */
  async locked<Result>(change: () => Promise<Result>): Promise<Result> {
    const lock = `${this.path}.lock`
    await mkdir(this.folder, { recursive: true, mode: 0o700 })
    while (!(await tryLock(lock))) await sleep(LOCK_POLL_MS)
    try {
      return await change()
    } finally {
      await rm(lock, { force: true })
    }
  }
}

async function tryLock(lock: string): Promise<boolean> {
  try {
    await writeFile(lock, '', { mode: 0o600, flag: 'wx' })
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    const held = await stat(lock).catch(() => undefined)
    if (held && Math.abs(Date.now() - held.mtimeMs) > STALE_LOCK_MS) await rm(lock, { force: true })
    return false
  }
}

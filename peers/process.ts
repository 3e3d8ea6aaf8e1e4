import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, mkdtempSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const KEPT_OUTPUT = 200_000
const STOP_GRACE_MS = 10_000
// Below the kernel's ephemeral ports.
const UNASSIGNED_PORTS = [10_000, 32_768] as const
const FATAL_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const

const running = new Set<ChildProcess>()

function killAll(): void {
  for (const child of running) child.kill('SIGKILL')
}

/** A process that dies of a signal emits no `exit`. One that handles the signal itself does, when it is done. */
function dieOf(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return
  killAll()
  process.off(signal, dieOf).kill(process.pid, signal)
}

/** Vitest exits on a signal without passing it to its workers, which only lose their channel to it. */
function followParent(): void {
  process.kill(process.pid, 'SIGTERM')
}

function watch(child: ChildProcess): void {
  if (running.size === 0) {
    process.on('exit', killAll).on('disconnect', followParent)
    // First, so that it still counts a listener that runs only once.
    for (const signal of FATAL_SIGNALS) process.prependListener(signal, dieOf)
  }
  running.add(child)
  child.once('close', () => {
    running.delete(child)
    if (running.size > 0) return
    process.off('exit', killAll).off('disconnect', followParent)
    for (const signal of FATAL_SIGNALS) process.off(signal, dieOf)
  })
}

/** A child process that does not outlive this one, unless this one gets SIGKILL. */
export class Child {
  readonly process: ChildProcess
  readonly exited: Promise<number | null>
  /** The end of what it has printed, on both streams. */
  output = ''

  constructor(
    readonly command: string,
    args: readonly string[],
    options: SpawnOptions = {},
  ) {
    this.process = spawn(command, args, options)
    const keep = (text: unknown) => {
      this.output = (this.output + String(text)).slice(-KEPT_OUTPUT)
    }
    for (const stream of [this.process.stdout, this.process.stderr])
      stream?.setEncoding('utf8').on('data', keep)
    watch(this.process)
    this.exited = new Promise<number | null>((resolve) =>
      this.process.on('error', keep).once('close', resolve),
    )
  }

  /** The first match of `pattern` in its output. */
  async waitFor(pattern: RegExp, timeoutMs = 180_000): Promise<RegExpExecArray> {
    let hasExited = false
    void this.exited.then(() => (hasExited = true))
    for (const deadline = Date.now() + timeoutMs; ; await sleep(20)) {
      const match = pattern.exec(this.output)
      if (match) return match
      if (hasExited || Date.now() > deadline) {
        await this.stop('SIGKILL')
        throw new Error(`${this.command} did not print ${pattern}:\n${this.output.slice(-4000)}`)
      }
    }
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.process.kill(signal)
    const insist = setTimeout(() => this.process.kill('SIGKILL'), STOP_GRACE_MS)
    await this.exited
    clearTimeout(insist)
  }
}

/** Runs a command to its end, and returns what it printed. */
export async function run(
  command: string,
  args: readonly string[],
  options: SpawnOptions = {},
): Promise<string> {
  const child = new Child(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options })
  const code = await child.exited
  if (code !== 0)
    throw new Error(
      `${command} ${args.join(' ').slice(0, 300)} failed (${code}):\n${child.output.slice(-6000)}`,
    )
  return child.output
}

export function findProgram(name: string, folders: readonly string[] = []): string | undefined {
  return [...folders, ...(process.env.PATH ?? '').split(delimiter)]
    .map((folder) => join(folder, name))
    .find(existsSync)
}

export function requireProgram(name: string, what: string): string {
  const path = findProgram(name)
  if (!path) throw new Error(`${what} is needed, but "${name}" is not on the PATH. Install it and try again.`)
  return path
}

/**
 * The preferred port if it is free, otherwise any that is. Seconds may pass before a program binds it, so it is one
 * that the kernel would not give to a connection or to `listen(0)` meanwhile.
 */
export async function freePort(preferred?: number): Promise<number> {
  const server = createServer()
  for (let port = preferred ?? randomInt(...UNASSIGNED_PORTS); ; port = randomInt(...UNASSIGNED_PORTS)) {
    try {
      await once(server.listen(port, '127.0.0.1'), 'listening')
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue
      throw error
    }
    await once(server.close(), 'close')
    return port
  }
}

/** Free ports that differ from each other, for a program that cannot choose its own. */
export async function freePorts<Name extends string>(...names: Name[]): Promise<Record<Name, number>> {
  const ports = new Set<number>()
  while (ports.size < names.length) ports.add(await freePort())
  return Object.fromEntries([...ports].map((port, index) => [names[index], port]))
}

export const scratchFolder = (name: string): string => mkdtempSync(join(tmpdir(), `holdfast-${name}-`))

// The proxy's end of one worker: a child process that takes a job at a time.
import { type ChildProcess, fork } from 'node:child_process'
import { rename } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { constants, getPriority, setPriority } from 'node:os'
import { extname } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { HoldfastError, unavailable } from '../../errors.ts'
import type { Log } from '../../log.ts'
import type { Job, Reply, Written } from './job.ts'

export interface WorkerLimits {
  /** In bytes, of the whole process. */
  readonly memory: number
  /** In milliseconds, for one job. */
  readonly timeout: number
}

const EXTENSION = extname(import.meta.url)
const SCRIPT = fileURLToPath(new URL(`./worker${EXTENSION}`, import.meta.url))
const LOADER =
  EXTENSION === '.ts' ? ['--import', pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href] : []

/** The proxy gets about nine tenths of a core that they share. */
const NICENESS = 10
const STDERR_KEPT = 4000

export class WorkerProcess {
  /** Resolves with how it ended. */
  readonly ended: Promise<Error>
  private readonly child: ChildProcess
  private answer: ((answer: Reply | HoldfastError) => void) | undefined
  private isBusy = false
  private isEnding = false

  /** `home` is the one folder that it can open. It exists only while a job's folder is moved there. */
  constructor(
    private readonly home: string,
    private readonly limits: WorkerLimits,
    log: Log,
  ) {
    const child = fork(SCRIPT, [home, String(limits.memory)], {
      env: {},
      execArgv: [...LOADER, '--expose-gc'],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    })
    this.child = child
    // At once, since on Linux a thread has the priority of the one that started it.
    if (child.pid) setPriority(child.pid, Math.min(getPriority() + NICENESS, constants.priority.PRIORITY_LOW))

    let stderr = ''
    child.stderr?.on('data', (text) => {
      stderr = `${stderr}${text}`.slice(-STDERR_KEPT)
    })
    child.on('message', (reply: Reply) => this.answer?.(reply))
    this.ended = new Promise<Error>((resolve) => {
      child.on('error', resolve)
      child.on('close', (code, signal) => resolve(new Error(`ended with ${signal ?? code} ${stderr}`.trim())))
    }).then((cause) => {
      if (!this.isEnding) log.warn({ err: cause }, 'a rewrite worker ended')
      this.isEnding = true
      child.kill('SIGKILL')
      this.answer?.(crashed(cause))
      return cause
    })
  }

  get isIdle(): boolean {
    return !this.isBusy && !this.isEnding && this.child.connected
  }

  async run(job: Job, folder: string): Promise<Written> {
    this.isBusy = true
    const answer = await this.answerIn(folder, job).finally(() => {
      this.isBusy = false
    })
    if ('written' in answer) return answer.written
    if (answer instanceof HoldfastError) throw answer
    const cause = new Error(`${job.task.path}: ${answer.detail}`)
    throw new HoldfastError(answer.reason, answer.message, { cause })
  }

  private async answerIn(folder: string, job: Job): Promise<Reply | HoldfastError> {
    await rename(folder, this.home)
    const timer = setTimeout(() => this.answer?.(tooSlow()), this.limits.timeout)
    const answer = await new Promise<Reply | HoldfastError>((resolve) => {
      this.answer = resolve
      // If it cannot be sent, the worker has ended, perhaps while the folder was moved.
      this.child.send(job, (error) => error && this.ended.then((cause) => resolve(crashed(cause))))
    })
    clearTimeout(timer)
    // Past a limit it may still be busy, or hold on to its memory.
    if ('reason' in answer && answer.reason === 'unavailable') await this.stop()
    await rename(this.home, folder)
    return answer
  }

  async stop(): Promise<void> {
    this.isEnding = true
    this.child.kill('SIGKILL')
    await this.ended
  }
}

const crashed = (cause: Error) =>
  unavailable('The worker that was rewriting a file of this table crashed. Try again.', { cause })

const tooSlow = () =>
  unavailable('Rewriting a file of this table took longer than filteredReads.workerTimeout allows.')

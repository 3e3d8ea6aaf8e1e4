// Turns one data file into what one reader may see of it: fetches its files, and has a worker rewrite them.
import { mkdirSync, rmSync } from 'node:fs'
import { mkdir, rename, rm } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import pLimit, { type LimitFunction } from 'p-limit'
import { unavailable } from '../../errors.ts'
import type { Log } from '../../log.ts'
import type { Download, FileStats, ScanTask } from '../model.ts'
import { DATA, deleteFileName, type Job, OUTPUT } from './job.ts'
import { type WorkerLimits, WorkerProcess } from './worker-process.ts'

export interface RewriterOptions extends WorkerLimits {
  readonly workers: number
  /** A folder that nothing else uses. */
  readonly scratch: string
}

export interface Rewritten {
  readonly stats: FileStats
  /** Absent if no row is left. The caller removes `path`. `digest` is the content's SHA-256, in hex. */
  readonly file: { readonly path: string; readonly size: number; readonly digest: string } | undefined
}

/** One that it works on, and one that is fetched meanwhile. */
const JOBS_ON_DISK_PER_WORKER = 2
const DOWNLOADS_PER_JOB = 4

export class Rewriter {
  private readonly scratch: string
  private readonly onDisk: LimitFunction
  private readonly running: LimitFunction
  private readonly workers = new Set<WorkerProcess>()
  private paths = 0
  private isClosed = false

  constructor(
    private readonly options: RewriterOptions,
    private readonly log: Log,
  ) {
    this.scratch = resolve(options.scratch)
    this.onDisk = pLimit(options.workers * JOBS_ON_DISK_PER_WORKER)
    this.running = pLimit(options.workers)
    // A process that was killed leaves raw files behind.
    rmSync(this.scratch, { recursive: true, force: true })
    mkdirSync(this.scratch, { recursive: true, mode: 0o700 })
  }

  rewrite(job: Job, download: Download): Promise<Rewritten> {
    return this.onDisk(async () => {
      this.requireOpen()
      const folder = this.newPath()
      try {
        await mkdir(folder)
        // A worker starts while the files arrive.
        if (this.workers.size < Math.min(this.options.workers, this.onDisk.activeCount)) this.startWorker()
        await fetchFiles(job.task, folder, download)
        const { stats, file } = await this.running(() => this.idleWorker().run(job, folder))
        if (!file) return { stats, file }
        const path = `${folder}.parquet`
        await rename(join(folder, OUTPUT), path)
        return { stats, file: { ...file, path } }
      } catch (error) {
        this.requireOpen()
        throw error
      } finally {
        await rm(folder, { recursive: true, force: true })
      }
    })
  }

  /** Jobs that are under way or waiting fail. */
  async close(): Promise<void> {
    this.isClosed = true
    await Promise.all([...this.workers].map((worker) => worker.stop()))
    await rm(this.scratch, { recursive: true, force: true, maxRetries: 3 })
  }

  private idleWorker(): WorkerProcess {
    return [...this.workers].find(({ isIdle }) => isIdle) ?? this.startWorker()
  }

  private startWorker(): WorkerProcess {
    this.requireOpen()
    const worker = new WorkerProcess(this.newPath(), this.options, this.log)
    this.workers.add(worker)
    void worker.ended.then(() => this.workers.delete(worker))
    return worker
  }

  private newPath(): string {
    return join(this.scratch, String(++this.paths))
  }

  private requireOpen(): void {
    if (this.isClosed) throw unavailable('Holdfast is shutting down. Try again.', { retryAfter: 1 })
  }
}

/** After a failure it starts no more, but waits for those under way, so that none outlives the folder. */
async function fetchFiles(task: ScanTask, folder: string, download: Download): Promise<void> {
  const limit = pLimit(DOWNLOADS_PER_JOB)
  const failures: unknown[] = []
  const fetch = (file: Parameters<Download>[0], name: string) =>
    limit(async () => {
      if (failures.length === 0)
        await download(file, join(folder, name)).catch((error) => failures.push(error))
    })
  await Promise.all([
    fetch(task, DATA),
    ...task.deletes.map((file, index) => fetch(file, deleteFileName(index))),
  ])
  if (failures.length > 0) throw failures[0]
}

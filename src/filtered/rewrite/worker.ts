// A worker's entry point. Its arguments are the folder in which it finds each job's files, and its memory in bytes.
import { asHoldfastError, messageOf } from '../../errors.ts'
import { Database } from './database.ts'
import { type Job, outOfMemory, type Reply, type Written } from './job.ts'
import { rewriteFile } from './rewrite-file.ts'

const MEMORY_CHECK_MS = 20
/** As a share of its memory. A collection takes a fifth as long as a small file does. */
const GROWTH_BEFORE_COLLECTING = 0.05
/** Of what is left after starting. DuckDB does not count all that it allocates. */
const DUCKDB_SHARE = 0.75

const [home, memory] = [String(process.argv[2]), Number(process.argv[3])]
const duckdbMemory = Math.max(Math.floor((memory - process.memoryUsage.rss()) * DUCKDB_SHARE), 0)

// An ordinary exit would wait for DuckDB's query.
const die = () => process.kill(process.pid, 'SIGKILL')
process.on('disconnect', die)
// The proxy ends its workers itself, after its requests have drained, though a signal may reach its whole group.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {})

process.on('message', async (job: Job) => {
  const watch = setInterval(() => {
    const used = process.memoryUsage.rss()
    if (used > memory) process.send?.(failure(outOfMemory(`the worker grew to ${used} bytes`)), die)
  }, MEMORY_CHECK_MS)
  const reply = await run(job).then((written) => ({ written }), failure)
  clearInterval(watch)
  process.send?.(reply, collectIfGrown)
})

let afterCollecting = process.memoryUsage.rss()

/** DuckDB's results are freed only when V8 collects their small handles, which it sees no need to do. */
function collectIfGrown(): void {
  if (process.memoryUsage.rss() < afterCollecting + GROWTH_BEFORE_COLLECTING * memory) return
  globalThis.gc?.()
  afterCollecting = process.memoryUsage.rss()
}

/** Opening one takes as long as rewriting a small file, so it is kept until a job fails, which may damage it. */
let database: Database | undefined

async function run(job: Job): Promise<Written> {
  // Files then go by bare names, since DuckDB would take a `*` or `[` in the folder's path for a pattern.
  process.chdir(home)
  try {
    database ??= await Database.open(process.cwd(), duckdbMemory)
    const written = await rewriteFile(database, job)
    await database.reset()
    return written
  } catch (error) {
    database?.close()
    database = undefined
    throw error
  }
}

function failure(error: unknown): Reply {
  const { reason, message, cause } = asHoldfastError(error)
  return { reason, message, detail: messageOf(cause ?? message) }
}

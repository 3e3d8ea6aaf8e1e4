// A worker's entry point. Its one argument is the memory that it may take, in bytes.
import { asHoldfastError, messageOf } from '../../errors.ts'
import { outOfMemory, type Reply, type Request } from './job.ts'
import { rewriteFile } from './rewrite-file.ts'

const MEMORY_CHECK_MS = 20
/** Of what is left after starting. DuckDB does not count all that it allocates. */
const DUCKDB_SHARE = 0.75

const memory = Number(process.argv[2])
const duckdbMemory = Math.max(Math.floor((memory - process.memoryUsage.rss()) * DUCKDB_SHARE), 0)

// An ordinary exit would wait for DuckDB's query.
const die = () => process.kill(process.pid, 'SIGKILL')
process.on('disconnect', die)
// The proxy ends its workers itself, after its requests have drained, though a signal may reach its whole group.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {})

process.on('message', async ({ job, folder }: Request) => {
  const watch = setInterval(() => {
    const used = process.memoryUsage.rss()
    if (used > memory) process.send?.(failure(outOfMemory(`the worker grew to ${used} bytes`)), die)
  }, MEMORY_CHECK_MS)
  const reply = await rewriteFile(job, folder, duckdbMemory).then((written) => ({ written }), failure)
  clearInterval(watch)
  process.send?.(reply)
})

function failure(error: unknown): Reply {
  const { reason, message, cause } = asHoldfastError(error)
  return { reason, message, detail: messageOf(cause ?? message) }
}

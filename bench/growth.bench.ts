// A replica's start-up and resident memory after 150,000 dbt swaps, against those after 1,500. Linux only.
import postgres from 'postgres'
import { inPairs, report } from './fixtures.ts'
import { median, megabytes, onStage, sender, timed } from './stage.ts'
import { loadModels, repeatSwaps, startCatalog, swap, untilArchived } from './swaps.ts'

const { catalogs, stop } = await startCatalog()

await onStage({ catalogs }, async (stage) => {
  const since = await swap(stage.send, (model) => `${model}__dbt_backup`)
  await stage.server.stop()

  const storeAfter = async (swaps: number) => {
    const name = `swaps_${swaps}`
    const sql = postgres(stage.postgres.url.replace(/\/postgres$/, '/template1'), { max: 1 })
    await sql`create database ${sql(name)} template postgres`
    await sql.end()
    const database = stage.postgres.url.replace(/\/postgres$/, `/${name}`)
    await repeatSwaps(database, since, swaps)
    const { url, server } = await stage.addReplica({ database })
    const took = await timed(() => untilArchived(url))
    console.log(
      `${swaps} tombstones at once were archived in ${Math.round(took / 1000)} s, with a peak of ${megabytes(server, 'VmHWM')} MB`,
    )
    await server.stop()
    const resident: number[] = []
    const start = async () => {
      const started = performance.now()
      const { url, server } = await stage.addReplica({ database })
      await loadModels(sender(url, stage.token))
      const took = performance.now() - started
      resident.push(megabytes(server, 'VmHWM'))
      await server.stop()
      return took
    }
    return { start, resident }
  }
  const [few, many] = await Promise.all([storeAfter(1500), storeAfter(150_000)])
  report('from the start to the first loads', 'ms', await inPairs(7, many.start, few.start))
  const [a, b] = [median(many.resident), median(few.resident)]
  report('peak resident memory by then', 'MB', { a, b, ratio: a / b })
})
stop()

// Prunes what 15,000 dbt swaps with unique backup names leave behind, beside a writer.
import { setTimeout as sleep } from 'node:timers/promises'
import { median, onStage, sender, timed } from './stage.ts'
import { gauge, ROUND, repeatSwaps, startCatalog, swap, untilArchived } from './swaps.ts'

const { catalogs, stop } = await startCatalog()

await onStage({ catalogs }, async (stage) => {
  const since = await swap(stage.send, (model, count) => `${model}__backup_${ROUND}${count}`)
  await stage.server.stop()
  await repeatSwaps(stage.postgres.url, since, 15_000)
  const { url } = await stage.addReplica({})
  await untilArchived(url)

  const send = sender(url, stage.token)
  const write = (count: number) =>
    timed(() =>
      send('PUT', '/api/v1/rules/changing', { deny: 'select', table: 'lake.other.*', to: `user:u${count}` }),
    )
  const before = await gauge(url, 'rules')
  const start = performance.now()
  // It prunes as it starts.
  const pruner = await stage.addReplica({ retention: { history: '1s', dormant: '1s' } })
  const writes: number[] = []
  const isDone = async () =>
    /^holdfast_pruned_total\{kind="changes"/m.test(await (await fetch(`${pruner.url}/metrics`)).text())
  for (; !(await isDone()); await sleep(200)) {
    if (writes.length === 3000) throw new Error('pruning did not finish in ten minutes')
    writes.push(await write(writes.length))
  }
  await sender(pruner.url, stage.token)('POST', '/api/v1/prune')
  const seconds = Math.round((performance.now() - start) / 1000)
  console.log(
    `${before} rules became ${await gauge(url, 'rules')} in ${seconds} s, with ${await gauge(url, 'fence_marks')} fence marks left`,
  )
  console.log(
    `${writes.length} rule writes meanwhile: median ${Math.round(median(writes))} ms, slowest ${Math.round(Math.max(...writes))} ms`,
  )
})
stop()

// A replica's peak memory while 100 clients load 30 MB of metadata at once. It reads /proc: Linux only.
// The catalog is a stand-in, which can send that much to all of them together.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer, get, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { loadAnswer } from './fixtures.ts'
import { onStage, timed } from './stage.ts'

const READERS = 100
const SLOW_BYTES_PER_MS = 3000
const large = Buffer.from(loadAnswer('sales', 'large', randomUUID(), { snapshots: 81_000 }))
const small = loadAnswer('sales', 'small', randomUUID(), { snapshots: 21 })
const FRAMINGS = {
  'with a length': { headers: { 'content-length': large.length }, body: large },
  chunked: { headers: {}, body: large },
  compressed: { headers: { 'content-encoding': 'gzip' }, body: gzipSync(large) },
}
let framing: keyof typeof FRAMINGS = 'chunked'

const catalog = createServer(({ url = '' }, response) => {
  if (url.includes('/large')) response.writeHead(200, FRAMINGS[framing].headers).end(FRAMINGS[framing].body)
  else response.end(url.includes('/small') ? small : '{}')
}).listen(0, '127.0.0.1')
await once(catalog, 'listening')
const catalogs = [{ name: 'lake', url: `http://127.0.0.1:${(catalog.address() as AddressInfo).port}` }]

/** The status of a load that was read to its end. */
async function load(url: string, token: string, table: string, isSlow = false): Promise<number> {
  const headers = { authorization: `Bearer ${token}` }
  const asking = get(`${url}/v1/lake/namespaces/sales/tables/${table}`, { headers })
  const [response] = (await once(asking, 'response')) as [IncomingMessage]
  for await (const chunk of response) if (isSlow) await sleep(chunk.length / SLOW_BYTES_PER_MS)
  if (response.statusCode !== 200 && !response.headers['retry-after'])
    throw new Error(`A load got ${response.statusCode}, with no Retry-After.`)
  return response.statusCode ?? 0
}

console.log(`The large load is ${(large.length / 1e6).toFixed(1)} MB.`)
await onStage({ catalogs }, async ({ server: first, token, addReplica }) => {
  await first.stop()
  for (framing of Object.keys(FRAMINGS) as (typeof framing)[]) {
    for (const isSlow of [false, true]) {
      const { url, server } = await addReplica({})
      await load(url, token, 'small')
      let statuses: number[] | undefined
      const reading = timed(async () => {
        statuses = await Promise.all(Array.from({ length: READERS }, () => load(url, token, 'large', isSlow)))
      })
      const waits: number[] = []
      while (!(await Promise.race([reading, sleep(50)])))
        waits.push(await timed(() => load(url, token, 'small')))
      const status = readFileSync(`/proc/${server.process.pid}/status`, 'utf8')
      const peak = Math.round((Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) * 1024) / 1e6)
      const served = statuses?.filter((each) => each === 200).length ?? 0
      console.log(
        `${framing}, ${isSlow ? 'slow' : 'fast'} readers: peak ${peak} MB; ${served} served and ${READERS - served} told to retry in ${((await reading) / 1000).toFixed(1)} s; small loads beside them took up to ${Math.round(Math.max(...waits))} ms`,
      )
      await server.stop()
    }
  }
})
catalog.close()
catalog.closeAllConnections()

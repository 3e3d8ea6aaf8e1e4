import { Readable } from 'node:stream'
import type { TypedResponse } from 'hono'
import type { JSONParsed } from 'hono/utils/types'
import { batchesOf } from '../store/bulk.ts'

/** As Hono's `json`, but `entries` are written a batch at a time: whole, their text would be in memory three times. */
export function longJson<Answer extends { entries: readonly unknown[] }>(answer: Answer) {
  const { entries, ...rest } = answer
  function* pieces() {
    yield JSON.stringify({ ...rest, entries: [] }).slice(0, -']}'.length)
    let separator = ''
    for (const batch of batchesOf(entries)) {
      yield separator + JSON.stringify(batch).slice(1, -1)
      separator = ','
    }
    yield ']}'
  }
  const body = Readable.toWeb(Readable.from(pieces(), { objectMode: false })) as ReadableStream
  const response = new Response(body, { headers: { 'content-type': 'application/json' } })
  return response as Response & TypedResponse<JSONParsed<Answer>, 200, 'json'>
}

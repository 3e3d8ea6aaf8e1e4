import type { IncomingHttpHeaders } from 'node:http'
import type { Dispatcher } from 'undici'
import { nextBatch } from '../batch.ts'

interface Received {
  readonly status: number
  readonly headers: IncomingHttpHeaders
  readonly body: Buffer
}

/** One whole response. `dispatch` skips the stream that `request` would build, which costs as much as a load. */
export function receive(dispatcher: Dispatcher, request: Dispatcher.DispatchOptions): Promise<Received> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let status = 0
    let headers: IncomingHttpHeaders = {}
    dispatcher.dispatch(request, {
      // Its presence is how undici knows which style of handler this is.
      onRequestStart() {},
      onResponseStart(_, statusCode, responseHeaders) {
        status = statusCode
        headers = responseHeaders
      },
      onResponseData: (_, chunk) => void chunks.push(chunk),
      onResponseEnd() {
        const body = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)
        void nextBatch().then(() => resolve({ status, headers, body }))
      },
      onResponseError: (_, error) => reject(error),
    })
  })
}

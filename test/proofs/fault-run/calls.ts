// Calls to replicas that may be dead, paused or cut off.
import { setTimeout as sleep } from 'node:timers/promises'

const STALL_MS = 90_000

export const NO_ANSWER = { status: 0, text: 'no answer' }
export const isDecided = ({ status }) => status > 0 && status < 500 && status !== 401

/** One try, on `replica` or on one chosen at random. */
export const attempt = async (cluster, user, call, replica = undefined) =>
  call(await cluster.as(user, replica)).catch(() => NO_ANSWER)

/** Asks until `isFinal` likes the answer or time runs out, and returns the last one. */
export async function insist(cluster, user, call, { isFinal = isDecided, replica = undefined } = {}) {
  for (const deadline = Date.now() + STALL_MS; ; await sleep(100)) {
    const response = await attempt(cluster, user, call, replica)
    if (isFinal(response) || Date.now() > deadline) return response
  }
}

export const admin = (cluster, method, path, body = undefined) =>
  insist(cluster, 'admin', (client) => client.api(method, path, body))

/** The open holds, once none of them is on this table, or on any. */
export async function awaitHolds(cluster, table = undefined) {
  const marker = table?.stem ?? '"id"'
  const isFinal = ({ status, text }) => status === 200 && !text.includes(marker)
  return (await insist(cluster, 'admin', (client) => client.api('GET', '/holds'), { isFinal })).body.items
}

// What a catalog's configuration does not say, found out by a read when it first matters.
import { isSuccess } from '../iceberg/answer.ts'
import { leafOf, parentOf } from '../policy/names.ts'
import { isThrottled } from './dialect.ts'
import { namespaceExists } from './fetch.ts'
import { listNamespaces } from './list.ts'
import type { Upstream } from './upstream.ts'

const ZERO_WIDTH_SPACE = '\u200b'

/**
 * Whether a client's own `prefix` would choose something, such as a Nessie branch or a SeaweedFS bucket. One that
 * offers no prefix may still take one, unless it has no route for it. If unsure, true.
 */
export async function takesPrefix(upstream: Upstream): Promise<boolean> {
  const { prefixFrom } = await upstream.dialect()
  if (prefixFrom !== 'nowhere') return prefixFrom !== 'override'
  const found = await remembered(upstream, 'prefix', async () => {
    const path = `/v1/${upstream.config.name}/namespaces`
    const answer = await upstream.sendTo(path, { method: 'GET', identity: 'service' })
    return answer.status >= 500 || isThrottled(answer) ? undefined : answer.status !== 400
  })
  return found ?? true
}

/** Whether it compares names by a Unicode collation, as Lakekeeper does. If unsure, true. */
export const collates = async (upstream: Upstream): Promise<boolean> =>
  (await probeCollation(upstream)) ?? true

/** Undefined if the probe cannot tell. */
export function probeCollation(upstream: Upstream): Promise<boolean | undefined> {
  return remembered(upstream, 'collation', async () => {
    const [known] = await listNamespaces(upstream, [upstream.config.name], 1)
    if (!known) return undefined
    const namespace = [...parentOf(known), leafOf(known) + ZERO_WIDTH_SPACE]
    const answer = await upstream.send({ method: 'GET', namespace, segments: [], identity: 'service' })
    if (isSuccess(answer)) return true
    // The namespace may have been dropped since it was listed.
    const isRefused = answer.status === 404 || answer.status === 400
    return isRefused && (await namespaceExists(upstream, known)) ? false : undefined
  })
}

/** A probe that fails, or cannot tell, is made again the next time. */
async function remembered(
  { learned: { probes } }: Upstream,
  question: string,
  probe: () => Promise<boolean | undefined>,
): Promise<boolean | undefined> {
  const pending = probes.get(question) ?? probe().catch(() => undefined)
  probes.set(question, pending)
  const found = await pending
  if (found === undefined) probes.delete(question)
  return found
}

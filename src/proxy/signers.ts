// Finds the upstream's signer for a table. Clients are told only of Holdfast's.
import { z } from 'zod'
import { forbidden } from '../errors.ts'
import { type Answer, isSuccess } from '../iceberg/answer.ts'
import { encodeJson, type Members, readMember } from '../iceberg/json-scan.ts'
import { parseLoadResult } from '../iceberg/load-result.ts'
import { noSuch } from '../iceberg/names.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName } from '../policy/names.ts'
import { bind } from '../tables/bind.ts'
import { boundTable } from '../tables/current.ts'
import type { Identity } from '../upstream/connection.ts'
import { pathOf } from '../upstream/fetch.ts'
import { type Call, onBehalfOf, relay } from './call.ts'
import type { Signer } from './signer-cache.ts'

/** The route of Iceberg's first signer specification, which names no table. */
export const SHARED_SIGNER = '/v1/aws/s3/sign'

// A catalog may echo table properties into its settings, so their author must not get to choose any route.
const SIGNER_PATH = /^\/v1(\/[\w%|~=-][\w%|~=.-]*)*\/(sign|s3sign\/[\w%=.-]+)$/
const NO_SUCH_ROUTE = [400, 404, 405, 501]

const signingSchema = z.object({ headers: z.record(z.string(), z.union([z.string(), z.array(z.string())])) })

export function signerOfTable(call: Call, named: NamedTable, identity: Identity): Promise<Signer> {
  const find = async () => {
    const since = call.context.ledger.snapshot.revision
    const { members, facts } = await askForSigning(call, named, identity)
    return { ...signerIn(call, named, members), table: await bind(call.context, { ...named, facts, since }) }
  }
  const bound = boundTable(call, named)
  // An upstream may give each caller a signer of their own.
  const key = JSON.stringify([call.requester.caller.actor, named.name, identity, bound?.id])
  return bound ? remembered(call, key, find) : find()
}

/** The routes to try where the catalog has named none. */
export const usualSigner = (named: NamedTable): Signer => ({ routes: [named, SHARED_SIGNER], headers: {} })

export async function sendToSigner(call: Call, signer: Signer, identity: Identity, request: object) {
  const sender = onBehalfOf(call.headers, identity)
  const headers = { ...sender.headers, ...signer.headers }
  const sent = { ...sender, headers, method: 'POST', body: encodeJson(request), isRead: true } as const
  let first: Answer<Buffer> | undefined
  for (const route of signer.routes) {
    const answer = await (typeof route === 'string'
      ? call.upstream.sendTo(route, sent)
      : call.upstream.send({ ...sent, ...pathOf(route, 'sign') }))
    if (isSuccess(answer)) signer.routes = [route]
    if (!NO_SUCH_ROUTE.includes(answer.status)) return answer
    first ??= answer
  }
  return first as Answer<Buffer>
}

export function signerIn({ dialect }: Call, named: NamedTable, members: Members): Signer {
  const settings = (readMember(members, 'config') ?? {}) as Record<string, unknown>
  const given = signingSchema.safeParse(readMember(members, 'remote-signing-config')).data?.headers ?? {}
  const headers = Object.fromEntries(
    Object.entries(given).map(([name, value]) => [name.toLowerCase(), [value].flat().join(',')]),
  )
  const endpoint = settings['signer.endpoint'] ?? settings['s3.signer.endpoint']
  const base = settings['signer.uri'] ?? settings['s3.signer.uri']
  const advertised = pathOnUpstream(dialect.url, String(base ?? ''), String(endpoint ?? SHARED_SIGNER))
  return { routes: endpoint && advertised ? [advertised] : [named, advertised ?? SHARED_SIGNER], headers }
}

/** A catalog may advertise itself under a public address. Whatever the host, only the catalog is called. */
function pathOnUpstream(upstreamUrl: string, base: string, endpoint: string): string | undefined {
  const url = /^https?:/i.test(endpoint)
    ? endpoint
    : `${base.replace(/\/$/, '')}/${endpoint.replace(/^\//, '')}`
  const below = url.startsWith(`${upstreamUrl}/`) ? url.slice(upstreamUrl.length) : url
  const path = below.slice(below.indexOf('/v1/'))
  return SIGNER_PATH.test(path) ? path : undefined
}

async function askForSigning(call: Call, named: NamedTable, identity: Identity) {
  const sender = onBehalfOf({ ...call.headers, 'x-iceberg-access-delegation': 'remote-signing' }, identity)
  const request = { method: 'GET', ...pathOf(named), query: { snapshots: 'refs' }, body: undefined } as const
  const answer = await relay(call, { ...request, ...sender })
  if (isSuccess(answer)) return parseLoadResult('table', answer.body)
  if (answer.status === 404) throw noSuch(named.kind, named.name)
  if (answer.status >= 500 || answer.status === 429) throw call.upstream.unexpected(answer, 'its signer')
  throw forbidden(`The catalog will not sign for ${formatName(named.name)}: it answered ${answer.status}.`)
}

function remembered({ signers }: Call, key: string, find: () => Promise<Signer>): Promise<Signer> {
  const known = signers.get(key)
  if (known) return known
  const finding = find()
  signers.set(key, finding)
  finding.catch(() => signers.delete(key))
  return finding
}

// Reads a request's body, but a large one only for a caller who could be granted the request.
import type { IncomingMessage } from 'node:http'
import { badRequest } from '../errors.ts'
import { readBody } from '../iceberg/request-body.ts'
import { LIMITS } from '../limits.ts'
import { namespaceTarget, tableTarget } from '../policy/names.ts'
import type { Action } from '../policy/rule-spec.ts'
import { whenNotMoving } from '../tables/current.ts'
import { type Call, tableOf } from './call.ts'

/** What a route takes. */
export interface BodyRule {
  readonly bytes: number
  /** Throws for a caller whom the handler would refuse whatever the body said. The call has no body yet. */
  admit(call: Call): unknown
}

export const tooLargeFor = (actor: string): string =>
  `${actor} has no grant here, so Holdfast does not read a request body of over ${LIMITS.formBytes / 1024} KiB.`

/** Any allow on a namespace, or on something in it, lets it be described. */
function anyGrant({ requester, namespace }: Call): void {
  if (!requester.decide('describe', namespaceTarget(namespace)).allowed)
    requester.refuse('forbidden', tooLargeFor(requester.caller.actor))
}

function onTable(usual: Action, ...others: Action[]): BodyRule['admit'] {
  return (call) => {
    const named = tableOf(call)
    return whenNotMoving(call, named, async () => {
      const isEnough = (action: Action) => call.requester.may(action, tableTarget(named.name))
      if (!others.some(isEnough)) call.requester.require(usual, named)
    })
  }
}

export const BODIES = {
  /** Its names are in the body, so the path says little about who may send it. */
  short: { bytes: LIMITS.shortBodyBytes, admit: anyGrant },
  long: { bytes: LIMITS.bodyBytes, admit: anyGrant },
  commit: { bytes: LIMITS.bodyBytes, admit: onTable('write', 'alter', 'create') },
  scan: { bytes: LIMITS.bodyBytes, admit: onTable('select') },
} satisfies Record<string, BodyRule>

/** A small body is read for anyone: which refusal is right can depend on it, and it costs next to nothing. */
export function bodyOf(message: IncomingMessage, limit: number, admit?: () => unknown): Promise<Buffer> {
  if ((message.headers['content-encoding'] ?? 'identity') !== 'identity')
    throw badRequest('A request body must not be compressed.')
  // The socket has to outlive a refusal, or the client would never read it.
  const chunks = message.iterator({ destroyOnReturn: false })
  return readBody(chunks, message.headers['content-length'], limit, admit)
}

// The life of a hold from the moment its request goes upstream. A request and a recovery both end here.

import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { messageOf, outcomeUnknown } from '../errors.ts'
import { type Answer, isRejection, isSuccess, NO_CONTENT } from '../iceberg/answer.ts'
import { describeIntent, type Hold, type Intent } from '../policy/hold.ts'
import { letReplicasCatchUp } from './confirm.ts'
import type { Edit, Procedure } from './procedure.ts'

/**
 * Closes the hold by what became of the request.
 * If nobody can tell, the hold stays open and `in_doubt`, since the request may still land.
 */
export async function finalize<Of extends Intent>(
  context: Context,
  hold: Hold<Of>,
  procedure: Procedure<Of>,
  sent: Promise<Answer<Buffer>>,
): Promise<Answer<Buffer>> {
  try {
    const answer = await sent.catch(
      (err) => void context.log.warn({ err, hold: hold.id }, 'no answer to a held change'),
    )
    if (answer?.undelivered) {
      // There is nothing to look for, and a catalog that is down could not be asked.
      await undo(context, hold, procedure, answer.undelivered)
      return answer
    }
    const rejection = answer && isRejection(answer) ? answer : undefined
    const hasSucceeded = answer !== undefined && isSuccess(answer)
    const landed = hasSucceeded
      ? (draft: Draft) => procedure.apply(draft, hold)
      : await procedure.findOutcome(context, hold, rejection).catch((err) => unlessThrottled(rejection, err))
    if (landed) {
      await close(context, hold, landed)
      await publishEnding(context)
      // Some catalogs answer 200 where the spec has 204.
      return hasSucceeded && answer.body.length > 0 ? answer : NO_CONTENT
    }
    if (!rejection)
      throw new Error(answer ? `the catalog answered ${answer.status}` : 'the catalog did not answer')
    await undo(context, hold, procedure, `the catalog answered ${rejection.status}`)
    return rejection
  } catch (cause) {
    await markInDoubt(context, hold).catch((err) =>
      context.log.warn({ err, hold: hold.id }, 'could not mark a hold'),
    )
    throw outcomeUnknown(
      `The outcome of ${describeIntent(hold.intent)} is not known yet (${messageOf(cause).replace(/\.$/, '')}). Holdfast keeps looking, as hold ${hold.id}.`,
      { cause },
    )
  }
}

/** What follows the end of a hold is still due when its client has left. Only the wait is not. */
export function publishEnding({ replica, hangUp }: Context): Promise<void> {
  return replica.publish(hangUp).catch((error) => {
    if (!hangUp?.aborted) throw error
  })
}

/** A catalog that throttled the change, and now the question about it as well, has done nothing. */
function unlessThrottled(rejection: Answer | undefined, error: unknown): undefined {
  if (rejection?.status !== 429) throw error
  return undefined
}

export function markInDoubt(context: Context, hold: Hold): Promise<void> {
  return context.ledger.write(causeOf(hold), (draft) => {
    const open = draft.snapshot.hold(hold.id)
    if (open?.state === 'forwarded') draft.putHold({ ...open, state: 'in_doubt', since: draft.now })
  })
}

export async function undo<Of extends Intent>(
  context: Context,
  hold: Hold<Of>,
  procedure: Procedure<Of>,
  why: unknown,
) {
  await close(context, hold, undoing(hold, procedure, why))
  await letReplicasCatchUp(context)
}

export const undoing =
  <Of extends Intent>(hold: Hold<Of>, procedure: Procedure<Of>, why: unknown): Edit =>
  (draft) => {
    for (const id of hold.copies) draft.deleteRule(id)
    procedure.undo?.(draft, hold, why)
  }

/** Closes the hold and writes `edit` in one transaction. False if someone else has closed it already. */
export function close(context: Context, hold: Hold, edit: Edit, onlyIf?: Hold['state']): Promise<boolean> {
  return context.ledger.write(causeOf(hold), (draft) => {
    const state = draft.snapshot.hold(hold.id)?.state
    if (!state || (onlyIf && state !== onlyIf)) return false
    edit(draft)
    draft.closeHold(hold)
    return true
  })
}

const TRIGGERS = {
  move: 'rename',
  columns: 'rename',
  create: 'create',
  drop: 'drop',
  'drop-namespace': 'drop',
}

export const causeOf = ({ actor, intent }: { actor: string; intent: Pick<Intent, 'op'> }) => ({
  actor,
  trigger: TRIGGERS[intent.op],
})

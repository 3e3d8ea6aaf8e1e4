// An answer stays in memory until its client has read it, unless that starves another caller.
import type { ServerResponse } from 'node:http'
import type { AnswerBudget, AnswerMemory } from '../upstream/answer-budget.ts'

// Of the time for which a load may queue. One of unknown size can have to queue more than once in that time.
const GRACE_PART = 1 / 4
const CHECK_MS = 100

/** What counts is the answer's age and not its progress, which a client could keep up with a trickle. */
export function releaseWhenRead(
  answers: AnswerMemory,
  budget: AnswerBudget,
  response: ServerResponse,
  hangUp: AbortSignal,
): void {
  if (!answers.isHolding || hangUp.aborted) {
    answers.release()
    return
  }
  const release = () => {
    clearTimeout(timer)
    hangUp.removeEventListener('abort', release)
    answers.release()
  }
  const check = () => {
    timer = setTimeout(check, CHECK_MS)
    if (!answers.isInTheWay) return
    budget.onShed()
    response.req.socket.destroy()
    // At once, so that no more readers are cut off than make room.
    release()
  }
  let timer = setTimeout(check, budget.waitMs * GRACE_PART)
  response.once('close', release)
  // A pipelined response never closes if its connection does first.
  hangUp.addEventListener('abort', release)
}

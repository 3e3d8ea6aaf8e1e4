import { patience } from '../cluster/wait.ts'
import { HoldfastError } from '../errors.ts'
import { type Answer, isRejection, isSuccess } from '../iceberg/answer.ts'
import { readMember } from '../iceberg/json-scan.ts'
import { type LoadResult, parseLoadResult } from '../iceberg/load-result.ts'
import type { CreateIntent } from '../policy/hold.ts'
import { locationsOf } from '../policy/locations.ts'
import { tableTarget } from '../policy/names.ts'
import { allColumnNames } from '../policy/tables.ts'
import type { StagedSigner } from '../store/schema/tables.ts'
import { inspect, lookAt } from '../upstream/look.ts'
import { recordOf, sight } from './bind.ts'
import { causeOf, close, type Procedure, type Send, type Settlement } from './conclude.ts'
import { type Context, upstreamOf } from './context.ts'
import { findOverlap } from './place.ts'
import type { Requester } from './requester.ts'
import { type Creation, Misplaced, settleCreate, settlementOf } from './settle-create.ts'
import { claimStaged } from './staging.ts'
import { refuseTwin } from './vacancy.ts'

/**
 * Puts a new table or view at a name: a create, a register, or the commit of a staged create. The hold keeps
 * it from taking a name whose allows have yet to move away, and lets a crash before the binding be repaired.
 */
export async function createTable(
  context: Context,
  requester: Requester,
  creation: Creation,
  send: Send,
): Promise<Answer<Buffer>> {
  const { kind, name, isRegistered } = creation
  const intent = { op: 'create', kind, name, isRegistered } as const
  const { actor } = requester.caller
  creation.authorize()
  return context.turns.take([tableTarget(name)], requester.signal, async (turn) => {
    const { hold, wasFree } = await turn.whenFree(async () => {
      const isListed = await refuseTwin(context, requester, name)
      const wasFree = (await isVacant(context, creation)) && !isListed
      return context.ledger.write(causeOf({ actor, intent }), (draft) => {
        creation.authorize()
        return { wasFree, hold: turn.open(draft, { intent, state: 'forwarded', actor, copies: [] }) }
      })
    })
    // A create is never in doubt: one that lands later brings no rules, and is bound when it is first loaded.
    const settle = async (answer?: Answer<Buffer>) => {
      try {
        const outcome = await outcomeOf(context, creation, answer, wasFree)
        await settleCreate(context, requester, creation, outcome, (edit) => close(context, hold, edit))
      } catch (err) {
        if (err instanceof Misplaced) throw err
        context.log.warn({ err, hold: hold.id }, 'left a create to recovery')
      }
    }
    let answer: Answer<Buffer> | undefined
    try {
      // A replica that is behind may still have the allows of the last table at this name.
      const behind = await context.replica.awaitOthers(
        patience(context.config.holds.deadline, requester.signal),
      )
      if (behind.length > 0)
        throw new HoldfastError('unavailable', `Replica ${behind.join(', ')} is behind. Try again.`)
      answer = await send()
      return answer
    } finally {
      await settle(answer)
    }
  })
}

/** A staged create binds no name, so it opens no hold. But it hands out credentials for its location. */
export function stageTable(
  context: Context,
  requester: Requester,
  creation: Creation & { signerOf(staged: LoadResult): StagedSigner },
  send: Send,
): Promise<Answer<Buffer>> {
  const { name, authorize } = creation
  authorize()
  return context.turns.take([tableTarget(name)], requester.signal, async (turn) => {
    const wasFree = await turn.whenFree(() => isVacant(context, creation))
    const answer = await send()
    if (!isSuccess(answer)) return answer
    await context.ledger.catchUp()
    const staged = parseLoadResult('table', answer.body)
    const { facts } = staged

    // Some catalogs ignore `stage-create`. Only a table that is stored has a metadata file.
    const hasFile = Boolean(readMember(staged.members, 'metadata-location'))
    const stored = hasFile && (await lookAgain(context, creation))
    if (stored && stored.facts.uuid === facts.uuid) {
      const cause = { actor: requester.caller.actor, trigger: 'create' }
      const write = (edit: Settlement) => context.ledger.write(cause, edit)
      await settleCreate(context, requester, creation, { made: stored, isNew: wasFree }, write)
      return answer
    }
    const overlap = await findOverlap(context, { name, columns: allColumnNames(facts) }, locationsOf(facts))
    if (overlap) requester.refuse(new Misplaced(requester, name, facts.location, overlap))
    authorize()
    if (!overlap) await claimStaged(context, requester, name, facts, creation.signerOf(staged))
    return answer
  })
}

export const createProcedure: Procedure<CreateIntent> = {
  async look(context, { intent }) {
    const facts = await lookAt(upstreamOf(context, intent.name), intent)
    return facts ? settlementOf(context, intent, facts) : () => {}
  },
}

/** Binds what is there, whose rules a register that overwrites it must meet. One that cannot be read is there too. */
async function isVacant(context: Context, { kind, name }: Creation): Promise<boolean> {
  try {
    return (await sight(context, { kind, name })) === undefined
  } catch (error) {
    if (error instanceof HoldfastError && error.reason === 'upstream_failed') return false
    throw error
  }
}

const lookAgain = (context: Context, creation: Creation) =>
  inspect(upstreamOf(context, creation.name), creation)

async function outcomeOf(
  context: Context,
  creation: Creation,
  answer: Answer<Buffer> | undefined,
  wasFree: boolean,
): Promise<{ made?: LoadResult; isNew?: boolean }> {
  const { snapshot } = context.ledger
  const claimed = answer && isSuccess(answer) ? parseLoadResult(creation.kind, answer.body) : undefined
  if (claimed && wasFree && !snapshot.tables.at(creation.name)) return { made: claimed, isNew: true }
  // What a register brings is checked only afterwards, so one whose answer is lost must be looked for.
  if (!claimed && (!creation.isRegistered || (answer && isRejection(answer)))) return {}
  // SeaweedFS answers a create of an existing table with a made-up uuid. Only a load shows that one was replaced.
  const seen = await lookAgain(context, creation)
  if (!seen || recordOf(snapshot, { ...creation, facts: seen.facts })) return {}
  return { made: seen, isNew: wasFree && seen.facts.uuid === claimed?.facts.uuid }
}

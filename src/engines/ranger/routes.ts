// Ranger Admin's download protocol. Each poll is held open until there is a new version, so an engine has a
// rule within milliseconds, and confirms it with its next poll.
import { Hono } from 'hono'
import { matchSecret, parseBasic } from '../../auth/secrets.ts'
import type { Poll } from '../../cluster/confirmations.ts'
import type { Context } from '../../cluster/context.ts'
import { deadlineIn, timeLeft } from '../../cluster/wait.ts'
import { isRangerEngine, type RangerEngine } from '../../config/engines.ts'
import { badRequest, unauthenticated } from '../../errors.ts'
import { noticed } from '../../policy/change.ts'
import { RangerDocuments, type VersionedDocument } from './documents.ts'

const LONGEST_ID = 300
// A real version is near the clock. Following one far beyond it would use up the numbers.
const FURTHEST_AHEAD_MS = 24 * 3_600_000

export function rangerFeed(context: Context): Hono {
  const documents = new RangerDocuments(context)

  return new Hono()
    .on(
      'GET',
      ['/plugins/policies/download/:engine', '/plugins/secure/policies/download/:engine'],
      async ({ req, body }) => {
        const engine = authenticate(context, req.param('engine'), req.header('authorization'))
        const poll = readPoll(engine, req.query())
        await overtake(context, poll.version)
        await context.confirmations.pollArrived(poll)
        let served: VersionedDocument | undefined
        try {
          await holdOpen(context, poll, req.raw.signal)
          served = await documents.after(engine, poll.version)
        } finally {
          await context.confirmations.pollAnswered(poll, served?.version ?? null)
        }
        return served
          ? body(served.body as Uint8Array<ArrayBuffer>, 200, { 'content-type': 'application/json' })
          : body(null, 304)
      },
    )
    .on('GET', ['/roles/download/:engine', '/roles/secure/download/:engine'], ({ req, body }) => {
      // Roles are spelled out in the policies, so that one version confirms both.
      authenticate(context, req.param('engine'), req.header('authorization'))
      return body(null, 304)
    })
}

function authenticate(
  { config }: Context,
  name: string | undefined,
  authorization: string | undefined,
): RangerEngine {
  const engine = config.engines.filter(isRangerEngine).find((candidate) => candidate.name === name)
  const basic = parseBasic(authorization)
  if (engine && basic?.id === engine.name && matchSecret(engine.secret, basic.secret)) return engine
  throw unauthenticated("The feed needs Basic authentication with a ranger engine's name and secret.")
}

function readPoll(engine: RangerEngine, query: Record<string, string>): Poll {
  const { lastKnownVersion = '-1', pluginId = '', clusterName = '', lastActivationTime = '' } = query
  const version = /^-?\d{1,15}$/.test(lastKnownVersion) ? Number(lastKnownVersion) : Number.NaN
  if (!(version < Date.now() + FURTHEST_AHEAD_MS)) {
    throw badRequest('lastKnownVersion is not a version that Holdfast could have served.')
  }
  const label = (text: string) => text.replace(/\p{Cc}/gu, '').slice(0, LONGEST_ID)
  return {
    engine,
    version,
    plugin: label([pluginId, clusterName].filter(Boolean).join(' ')),
    activation: label(lastActivationTime),
  }
}

/** A plugin applies whatever it is sent, so it must never be sent an older version than it has. */
async function overtake({ ledger }: Context, version: number): Promise<void> {
  if (version > ledger.snapshot.version) await ledger.catchUp()
  if (version <= ledger.snapshot.version) return
  // The store was restored from a backup, and the engine has rules that no longer exist.
  await ledger.write({ ...noticed('restore'), above: version }, (draft) => draft.takeVersion())
}

async function holdOpen({ ledger, closing }: Context, poll: Poll, hangUp: AbortSignal): Promise<void> {
  const limit = deadlineIn(poll.engine.pollHold, hangUp, closing)
  while (ledger.snapshot.version === poll.version && timeLeft(limit) > 0) await ledger.nextChange(limit)
}

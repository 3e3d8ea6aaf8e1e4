// A mirror that has left the configuration may have done so by mistake. So it stops giving access, and keeps
// its restrictions, guards and stored set until an admin forgets it.
import { and, isNotNull, isNull, lt, notInArray } from 'drizzle-orm'
import type { Context } from '../cluster/context.ts'
import { conflict, notFound } from '../errors.ts'
import { noticed } from '../policy/change.ts'
import { isRestriction } from '../policy/rule.ts'
import { editPolicy } from '../rules/edit.ts'
import { updateIf } from '../store/bulk.ts'
import { readHead } from '../store/read.ts'
import { mirrors } from '../store/schema/mirrors.ts'
import { named, replacePolicies } from './sync.ts'
import { replaceMirrored } from './write.ts'

/** How often a replica says that it has a mirror. */
export const TICK_MS = 1000

/** No running replica has it. Waiting for that makes a rolling change of the configuration safe. */
export function isAbandoned({ config }: Context, now: number) {
  const own = config.mirrors.map(({ name }) => name)
  return and(notInArray(mirrors.name, own), lt(mirrors.seenAt, now - config.replicas.lease - 2 * TICK_MS))
}

export async function retireUnconfigured(context: Context): Promise<void> {
  const { db, log } = context
  const abandoned = isAbandoned(context, (await readHead(db)).now)
  await db.delete(mirrors).where(and(abandoned, isNull(mirrors.syncedAt)))
  // Without a digest, the next read translates the set again, should the mirror come back.
  const isDue = and(abandoned, isNotNull(mirrors.digest))
  for (const { name } of await db.select({ name: mirrors.name }).from(mirrors).where(isDue)) {
    await editPolicy(context, noticed('mirror'), async (draft, tx) => {
      if (!(await updateIf(tx, mirrors, and(named(name), isDue), { digest: null }))) return
      const { rules, guards } = draft.snapshot.policy
      replaceMirrored(context, draft, name, {
        rules: [...rules.values()]
          .filter(isRestriction)
          .map(({ stored }) => stored)
          .filter(({ origin, source }) => origin === 'ranger' && source === name),
        guards: [...guards.values()].filter(({ mirror }) => mirror === name),
      })
    })
    log.warn(
      { mirror: name },
      'a mirror is no longer configured: its allows are gone, and its restrictions stay',
    )
  }
}

export async function forgetMirror(context: Context, name: string, actor: string): Promise<void> {
  await editPolicy(context, { actor, trigger: 'api' }, async (draft, tx) => {
    if (name.includes('\0') || (await tx.$count(mirrors, named(name))) === 0)
      throw notFound(`There is no mirror named ${name}.`)
    const abandoned = isAbandoned(context, (await readHead(tx)).now)
    const gone = await tx
      .delete(mirrors)
      .where(and(named(name), abandoned))
      .returning({ name: mirrors.name })
    if (gone.length === 0) {
      throw conflict(
        `Mirror ${name} is still in use. Take it out of every replica's configuration, and wait for replicas.lease.`,
      )
    }
    replaceMirrored(context, draft, name, { rules: [], guards: [] })
    await replacePolicies(draft, tx, name, [])
  })
}

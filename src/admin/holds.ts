import { z } from 'zod'
import { describeIntent, type Hold, heldBy } from '../policy/hold.ts'
import { formatName } from '../policy/names.ts'
import { resolveHold } from '../reconcile/recover-holds.ts'
import { mayUse, operation, READERS } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'

export const holdSchema = z.object({
  id: z.string(),
  operation: z.enum(['move', 'columns', 'create', 'drop', 'drop-namespace']),
  state: z.enum(['prepared', 'forwarded', 'in_doubt']),
  description: z.string(),
  names: z.array(z.string()),
  actor: z.string(),
  since: z.iso.datetime(),
  copies: z.array(z.string()),
})

export const holdOperations = [
  operation({
    method: 'get',
    path: '/holds',
    summary: 'List open holds',
    openTo: READERS,
    query: pageQuery,
    response: pageSchema(holdSchema),
    handle({ context, caller, query }) {
      const seesRules = mayUse(context, caller, 'policyRead')
      const holds = context.replica.current().holds.map((hold) => viewOfHold(hold, seesRules))
      return pageOf(holds, ({ id }) => id, query)
    },
  }),
  operation({
    method: 'post',
    path: '/holds/{id}/resolve',
    summary: 'Look at the catalog once more, then settle or release a hold',
    response: z.object({ id: z.string(), resolution: z.enum(['settled', 'undone', 'released', 'in_doubt']) }),
    handle: async ({ context, params: { id = '' } }) => ({ id, resolution: await resolveHold(context, id) }),
  }),
]

function viewOfHold(
  { id, intent, state, actor, since, copies }: Hold,
  seesRules: boolean,
): z.output<typeof holdSchema> {
  const names = heldBy(intent).map(({ name }) => formatName(name))
  const description = describeIntent(intent)
  return {
    id,
    operation: intent.op,
    state,
    description,
    names,
    actor,
    since: new Date(since).toISOString(),
    copies: seesRules ? [...copies] : [],
  }
}

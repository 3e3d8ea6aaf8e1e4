import { z } from 'zod'
import { upstreamOf } from '../cluster/context.ts'
import { HoldfastError } from '../errors.ts'
import { cloudEventSchema, readEvents } from '../reconcile/cloud-events.ts'
import { EVENT_OUTCOMES, takeEvent } from '../reconcile/events.ts'
import { reconcileNow } from '../reconcile/runs.ts'
import { readReconciliations } from '../store/reconciliations.ts'
import { OUTCOMES } from '../store/schema/identity.ts'
import { operation } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'

export const reconciliationSchema = z.object({
  outcome: z.enum(OUTCOMES),
  sentence: z.string(),
  listed: z.int(),
  imported: z.int(),
  replaced: z.int(),
  quarantined: z.int(),
  missing: z.int(),
  deleted: z.int(),
  skipped: z.int(),
})

export const catalogSchema = z.object({
  name: z.string(),
  mode: z.enum(['enforce', 'observe']),
  running: z.object({ startedAt: z.iso.datetime(), listed: z.int(), checked: z.int() }).nullable(),
  last: reconciliationSchema.extend({ finishedAt: z.iso.datetime() }).nullable(),
})

export const catalogOperations = [
  operation({
    method: 'get',
    path: '/catalogs',
    summary: 'List catalogs, each with the reconciliation under way and the last that ended',
    openTo: ['catalogRead'],
    query: pageQuery,
    response: pageSchema(catalogSchema),
    async handle({ context, query }) {
      const runs = await readReconciliations(context.db)
      const catalogs = context.config.catalogs.map(({ name, mode }) => {
        const { running = null, last = null } = runs.find(({ catalog }) => catalog === name) ?? {}
        return { name, mode, running, last }
      })
      return pageOf(catalogs, ({ name }) => name, query)
    },
  }),
  operation({
    method: 'post',
    path: '/catalogs/{name}/reconcile',
    summary: 'Reconcile a catalog now, and answer when done. With force, go on past the fail-safe',
    body: z.strictObject({ force: z.boolean().default(false) }).optional(),
    response: reconciliationSchema,
    async handle({ context, params: { name = '' }, body }) {
      const result = await reconcileNow(context, upstreamOf(context, [name]), body)
      if (result.outcome === 'failed') throw new HoldfastError('upstream_failed', result.sentence)
      return result
    },
  }),
  operation({
    method: 'post',
    path: '/catalogs/{name}/events',
    summary: "Take a catalog's rename and drop events, as CloudEvents: structured, batched or binary",
    openTo: ['events'],
    // In binary mode the body is only the event's data, so the real check comes with the headers.
    body: z.union([cloudEventSchema, z.array(cloudEventSchema), z.unknown()]).optional(),
    response: z.object({
      items: z.array(z.object({ id: z.string(), outcome: z.enum(EVENT_OUTCOMES), sentence: z.string() })),
    }),
    async handle({ context, caller, params: { name = '' }, headers, body }) {
      const upstream = upstreamOf(context, [name])
      const items = []
      for (const received of readEvents(headers, body)) {
        items.push({ id: received.id, ...(await takeEvent(context, upstream, caller.actor, received)) })
      }
      return { items }
    },
  }),
]

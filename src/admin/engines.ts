import { z } from 'zod'
import { baseUrl } from '../config/values.ts'
import { engineFiles } from '../engines/setup/index.ts'
import { setSuspended } from '../engines/suspend.ts'
import { HoldfastError } from '../errors.ts'
import { engineStatus, engineStatusSchema } from '../reports/engines.ts'
import { operation, READERS } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'

const suspension = (verb: 'suspend' | 'resume', summary: string) =>
  operation({
    method: 'post',
    path: `/engines/{name}/${verb}`,
    summary,
    response: engineStatusSchema,
    handle: async ({ context, caller, params: { name = '' } }) =>
      engineStatus(context, await setSuspended(context, caller.actor, name, verb === 'suspend')),
  })

export const engineOperations = [
  operation({
    method: 'get',
    path: '/engines',
    summary: 'List engines, with their instances and versions',
    openTo: READERS,
    query: pageQuery,
    response: pageSchema(engineStatusSchema),
    handle: async ({ context, query }) =>
      pageOf(
        await Promise.all(context.config.engines.map((engine) => engineStatus(context, engine))),
        ({ name }) => name,
        query,
      ),
  }),
  operation({
    method: 'get',
    path: '/engines/{name}/config',
    summary: "An engine's own configuration files, with environment variables in place of secrets",
    query: z.strictObject({ url: baseUrl.optional() }),
    response: z.object({ files: z.record(z.string(), z.string()) }),
    handle({ context: { config }, params: { name = '' }, query }) {
      const url = config.publicUrl ?? query.url
      if (!url)
        throw new HoldfastError(
          'bad_request',
          'Without publicUrl, give ?url= as the engine reaches Holdfast.',
        )
      return { files: engineFiles(config, name, { url, withSecrets: false }) }
    },
  }),
  suspension('suspend', 'Stop waiting for an engine, and stop serving it tables'),
  suspension('resume', 'End a suspension'),
]

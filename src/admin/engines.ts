import { z } from 'zod'
import { baseUrl } from '../config/values.ts'
import { engineFiles } from '../engines/setup/index.ts'
import { setSuspended } from '../engines/suspend.ts'
import { badRequest } from '../errors.ts'
import { engineStatus, engineStatusSchema } from '../reports/engines.ts'
import { READERS } from './access.ts'
import { byName, pageOf, pageQuery, pageSchema } from './paging.ts'
import { done, resource, route } from './route.ts'

const NO_URL = 'Without publicUrl, give ?url= as the engine reaches Holdfast.'

export const engineRoutes = resource()
  .openapi(
    route('get', '/engines', {
      summary: 'List engines, with their instances and versions',
      openTo: READERS,
      request: { query: pageQuery },
      responses: { 200: done(pageSchema(engineStatusSchema)) },
    }),
    async ({ env: context, req, json }) => {
      const statuses = context.config.engines.map((engine) => engineStatus(context, engine))
      return json(pageOf(await Promise.all(statuses), byName, req.valid('query')))
    },
  )
  .openapi(
    route('get', '/engines/{name}/config', {
      summary: "An engine's own configuration files, with environment variables in place of secrets",
      request: { query: z.strictObject({ url: baseUrl.optional() }) },
      responses: { 200: done(z.object({ files: z.record(z.string(), z.string()) })) },
    }),
    ({ env: context, req, json }) => {
      const url = context.config.publicUrl ?? req.valid('query').url
      if (!url) throw badRequest(NO_URL)
      return json({ files: engineFiles(context.config, req.param('name'), { url, withSecrets: false }) })
    },
  )
  .openapi(
    route('post', '/engines/{name}/suspend', {
      summary: 'Stop waiting for an engine, and stop serving it tables',
      responses: { 200: done(engineStatusSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) =>
      json(await engineStatus(context, await setSuspended(context, caller.actor, req.param('name'), true))),
  )
  .openapi(
    route('post', '/engines/{name}/resume', {
      summary: 'End a suspension',
      responses: { 200: done(engineStatusSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) =>
      json(await engineStatus(context, await setSuspended(context, caller.actor, req.param('name'), false))),
  )

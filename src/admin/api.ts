import { OpenAPIHono } from '@hono/zod-openapi'
import type { Authenticator } from '../auth/authenticate.ts'
import type { InRequest } from '../cluster/context.ts'
import { document, mount, type Operation } from './operation.ts'
import { mountSignIn, SIGN_IN_ROUTES } from './sign-in.ts'

export function adminApi(
  authenticator: Authenticator,
  operations: readonly Operation[],
): OpenAPIHono<InRequest> {
  const api = new OpenAPIHono<InRequest>()
  for (const each of operations) mount(api, authenticator, each)
  mountSignIn(api, authenticator)
  api.get('/openapi.json', ({ json }) => json(describeApi(operations)))
  return api
}

export function describeApi(operations: readonly Operation[]): object {
  const api = new OpenAPIHono()
  api.openAPIRegistry.registerComponent('securitySchemes', 'bearer', { type: 'http', scheme: 'bearer' })
  for (const each of operations) document(api, each)
  for (const route of SIGN_IN_ROUTES) api.openAPIRegistry.registerPath(route)
  return api.getOpenAPI31Document({
    openapi: '3.1.0',
    info: { title: 'Holdfast admin API', version: '1' },
    servers: [{ url: '/api/v1' }],
    security: [{ bearer: [] }],
  })
}

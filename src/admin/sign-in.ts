// The routes that `holdfast login` uses. Unlike the operations, they need no entry in `access`.
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import { z } from 'zod'
import type { Authenticator } from '../auth/authenticate.ts'
import type { InRequest } from '../cluster/context.ts'
import { HoldfastError } from '../errors.ts'
import { FAILED, jsonContent } from './operation.ts'

const loginSchema = z.object({
  issuer: z.string(),
  clientId: z.string(),
  scope: z.string(),
  clockTolerance: z.number().describe('In milliseconds'),
})

const callerSchema = z.object({ actor: z.string(), groups: z.array(z.string()) })

export type LoginSettings = z.output<typeof loginSchema>
export type CallerView = z.output<typeof callerSchema>

const login = createRoute({
  method: 'get',
  path: '/login',
  summary: 'Where a person signs in by the device flow',
  security: [],
  responses: { 200: { description: 'Done', ...jsonContent(loginSchema) }, default: FAILED },
})

const whoami = createRoute({
  method: 'get',
  path: '/whoami',
  summary: "Who the request's token names",
  responses: { 200: { description: 'Done', ...jsonContent(callerSchema) }, default: FAILED },
})

export const SIGN_IN_ROUTES = [login, whoami]

export function mountSignIn(api: OpenAPIHono<InRequest>, authenticator: Authenticator): void {
  api.openapi(login, ({ env: { config }, json }) => {
    const { login: settings, issuers } = config.auth
    const issuer = issuers.find((each) => each.issuer === settings?.issuer)
    if (!settings || !issuer) {
      throw new HoldfastError(
        'not_found',
        'This Holdfast has no auth.login, so it cannot say where to sign in. Add that, or use a token or a credential.',
      )
    }
    const { clientId, scope } = settings
    return json({ issuer: issuer.issuer, clientId, scope, clockTolerance: issuer.clockTolerance }, 200)
  })
  api.openapi(whoami, async ({ req, json }) => {
    const { actor, principal } = await authenticator.authenticate(req.header('authorization'))
    const groups = principal.subjects.flatMap((subject) => /^group:(.*)/s.exec(subject)?.[1] ?? [])
    return json({ actor, groups }, 200)
  })
}

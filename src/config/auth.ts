import { z } from 'zod'
import { oneOrMany } from '../policy/rule-spec.ts'
import { distinctBy, duration, httpUrl, secrets, subjects, text } from './values.ts'

/** The `iss` of the tokens that Holdfast gives its built-in clients. */
export const OWN_ISSUER = 'holdfast'

const issuer = z
  .strictObject({
    issuer: text.refine((name) => name !== OWN_ISSUER, "is the issuer of Holdfast's own tokens"),
    audience: oneOrMany(text, 1),
    audienceClaim: text.default('aud'),
    jwksUri: httpUrl.optional(),
    userClaim: text.default('sub'),
    groupsClaim: text.default('groups'),
    prefix: z.string().default(''),
    clockTolerance: duration('30s'),
    keysOutage: duration('24h'),
  })
  .refine(({ issuer, jwksUri }) => jwksUri !== undefined || httpUrl.safeParse(issuer).success, {
    path: ['issuer'],
    error: 'is not an http:// or https:// URL, so its keys cannot be discovered: add jwksUri',
  })

const login = z.strictObject({ issuer: httpUrl, clientId: text, scope: text.default('openid profile') })
const oidc = login.extend({ clientSecret: text.optional() })

const client = z.strictObject({
  id: z.string().regex(/^[^:\s]+$/, 'must have no colon or space'),
  secret: secrets,
  groups: oneOrMany(text).default([]),
})

export const authSchema = z
  .strictObject({
    issuers: distinctBy(issuer, 'issuer').default([]),
    clients: distinctBy(client, 'id').default([]),
    login: login.optional(),
    tokenUrl: httpUrl.optional(),
    tokenLifetime: duration('1h', 1000),
  })
  .prefault({})

export const accessSchema = z
  .strictObject({ admin: subjects, policyRead: subjects, catalogRead: subjects, events: subjects })
  .prefault({})

export const consoleSchema = z.strictObject({ oidc: oidc.optional() }).prefault({})

export type OidcConfig = z.output<typeof oidc>
export type AuthConfig = z.output<typeof authSchema>
export type IssuerConfig = z.output<typeof issuer>
export type ClientConfig = z.output<typeof client>

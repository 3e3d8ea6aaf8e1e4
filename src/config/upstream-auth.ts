// How Holdfast signs in to a catalog: its `auth`, `readerAuth` and `serviceAuth`.
import { z } from 'zod'
import { oneOrMany } from '../policy/rule-spec.ts'
import { httpUrl, oneKindOf, text } from './values.ts'

export const headerValue = z.string().regex(/^[ -~]+$/, 'must be printable ASCII on one line')

const bearer = z
  .strictObject({ type: z.literal('bearer'), token: headerValue.optional(), tokenFile: text.optional() })
  .refine(({ token, tokenFile }) => !token !== !tokenFile, 'needs exactly one of token and tokenFile')

const oauth2 = z.strictObject({
  type: z.literal('oauth2'),
  // `fetch` refuses such a URL, with an error that quotes the password.
  tokenUrl: httpUrl
    .refine((url) => !/^\w+:\/\/[^/?#]*@/.test(url), 'must have no user or password')
    .optional(),
  clientId: text.optional(),
  clientSecret: text,
  scope: text.default('catalog'),
  audience: text.optional(),
  resource: text.optional(),
})

const google = z.strictObject({
  type: z.literal('google'),
  keyFile: text.optional(),
  scopes: oneOrMany(text, 1).default(['https://www.googleapis.com/auth/cloud-platform']),
})

export const upstreamAuth = oneKindOf('type', [
  z.strictObject({ type: z.literal('none') }),
  z.strictObject({ type: z.literal('passthrough') }),
  bearer,
  oauth2,
  google,
  z.strictObject({ type: z.literal('sigv4'), region: text, service: text.default('execute-api') }),
]).default({ type: 'none' })

export type UpstreamAuth = z.output<typeof upstreamAuth>
export type OAuth2Auth = z.output<typeof oauth2>
export type GoogleAuthConfig = z.output<typeof google>

// How Holdfast signs in to a catalog: its `auth`, `readerAuth` and `serviceAuth`.
import { z } from 'zod'
import { httpUrl, text } from './values.ts'

export const headerValue = z.string().regex(/^[ -~]+$/, 'must be printable ASCII on one line')

export const upstreamAuth = z
  .discriminatedUnion('type', [
    z.strictObject({ type: z.literal('none') }),
    z.strictObject({ type: z.literal('passthrough') }),
    z.strictObject({ type: z.literal('bearer'), token: headerValue }),
    z.strictObject({
      type: z.literal('oauth2'),
      tokenUrl: httpUrl.optional(),
      clientId: text,
      clientSecret: text,
      scope: text.default('catalog'),
    }),
    z.strictObject({ type: z.literal('sigv4'), region: text, service: text.default('execute-api') }),
  ])
  .default({ type: 'none' })

export type UpstreamAuth = z.output<typeof upstreamAuth>

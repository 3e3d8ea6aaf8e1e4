import { type Dispatcher, fetch } from 'undici'
import { z } from 'zod'
import type { UpstreamAuth } from '../config/upstream-auth.ts'
import { HoldfastError, messageOf } from '../errors.ts'

export interface OutgoingRequest {
  readonly method: string
  readonly path: string
  readonly query: Readonly<Record<string, string>>
  readonly body: Buffer | undefined
  /** The caller's own `Authorization` header. */
  readonly authorization: string | undefined
}

type Headers = Record<string, string>

/** How Holdfast proves itself to an upstream. */
export interface Credentials {
  headersFor(request: OutgoingRequest): Headers | Promise<Headers>
  /** Whether it is the caller's own token that is sent. */
  readonly isCallers?: boolean
  /** The upstream refused these headers. Present if new ones can be had. */
  discard?(headers: Headers): void
}

const TOKEN_TIMEOUT_MS = 10_000
const tokenSchema = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().optional(),
})

/** `pool` reaches the catalog, with its TLS settings. A token endpoint elsewhere is reached without them. */
export function credentialsFor(auth: UpstreamAuth, catalogUrl: string, pool?: Dispatcher): Credentials {
  switch (auth.type) {
    case 'none':
      return { headersFor: () => ({}) }
    case 'passthrough':
      return {
        isCallers: true,
        headersFor: ({ authorization }): Headers => (authorization ? { authorization } : {}),
      }
    case 'bearer':
      return { headersFor: () => ({ authorization: `Bearer ${auth.token}` }) }
    case 'oauth2': {
      const tokenUrl = auth.tokenUrl ?? `${catalogUrl}/v1/oauth/tokens`
      const isCatalogs = new URL(tokenUrl).origin === new URL(catalogUrl).origin
      return new ClientCredentials(auth, tokenUrl, isCatalogs ? pool : undefined)
    }
    case 'sigv4': {
      // The AWS libraries are slow to load, and most deployments never need them.
      const signer = import('./sigv4.ts').then(({ sigv4Signer }) => sigv4Signer(auth, new URL(catalogUrl)))
      return { headersFor: async (request) => (await signer)(request) }
    }
  }
}

class ClientCredentials implements Credentials {
  private token: { authorization: string; renewAt: number } | undefined
  private fetching: Promise<Headers> | undefined

  constructor(
    private readonly client: Extract<UpstreamAuth, { type: 'oauth2' }>,
    private readonly tokenUrl: string,
    private readonly dispatcher: Dispatcher | undefined,
  ) {}

  headersFor(): Headers | Promise<Headers> {
    if (this.token && performance.now() < this.token.renewAt)
      return { authorization: this.token.authorization }
    this.fetching ??= this.fetchToken().finally(() => {
      this.fetching = undefined
    })
    return this.fetching
  }

  discard({ authorization }: Headers): void {
    if (this.token?.authorization === authorization) this.token = undefined
  }

  private async fetchToken(): Promise<Headers> {
    const { clientId, clientSecret, scope } = this.client
    const start = performance.now()
    try {
      const response = await fetch(this.tokenUrl, {
        method: 'POST',
        body: new URLSearchParams({
          grant_type: 'client_credentials',
          client_id: clientId,
          client_secret: clientSecret,
          scope,
        }),
        redirect: 'error',
        dispatcher: this.dispatcher,
        signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
      })
      const token = tokenSchema.safeParse(await response.json().catch(() => undefined)).data
      if (!response.ok || !token)
        throw new Error(`the token endpoint answered ${response.status} without a token`)
      // Renewed early, so that it cannot expire between here and the upstream.
      const renewAt = start + (token.expires_in ?? 3600) * 1000 * 0.75
      this.token = { authorization: `Bearer ${token.access_token}`, renewAt }
      return { authorization: this.token.authorization }
    } catch (cause) {
      throw new HoldfastError(
        'upstream_failed',
        `Holdfast could not get its token for the catalog: ${messageOf(cause)}.`,
        { cause },
      )
    }
  }
}

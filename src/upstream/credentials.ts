import type { Dispatcher } from 'undici'
import type { CatalogConfig } from '../config/catalogs.ts'
import type { UpstreamAuth } from '../config/upstream-auth.ts'
import { rethrowBug } from '../errors.ts'
import { fetchGoogleToken } from './google.ts'
import { fetchOAuth2Token } from './oauth2.ts'
import { type AuthHeaders, RenewedToken } from './renewed-token.ts'
import { signInFailed } from './sign-in-errors.ts'
import { TokenFile } from './token-file.ts'

export interface OutgoingRequest {
  readonly method: string
  readonly path: string
  readonly query: Readonly<Record<string, string>>
  readonly body: Buffer | undefined
  /** The caller's own `Authorization` header. */
  readonly authorization: string | undefined
}

/** How Holdfast authenticates to an upstream. */
export interface Credentials {
  headersFor(request: OutgoingRequest): AuthHeaders | Promise<AuthHeaders>
  /** Whether it is the caller's own token that is sent. */
  readonly isCallers?: boolean
  /** The upstream refused these headers. Present if new ones can be had. */
  discard?(headers: AuthHeaders): void
}

/** `pool` reaches the catalog, with its TLS settings. */
export function credentialsFor(auth: UpstreamAuth, catalog: CatalogConfig, pool: Dispatcher): Credentials {
  switch (auth.type) {
    case 'none':
      return { headersFor: () => ({}) }
    case 'passthrough':
      return {
        isCallers: true,
        headersFor: ({ authorization }): AuthHeaders => (authorization ? { authorization } : {}),
      }
    case 'bearer':
      if (auth.tokenFile) return new TokenFile(auth.tokenFile, catalog.name)
      return { headersFor: () => ({ authorization: `Bearer ${auth.token}` }) }
    case 'oauth2':
      return new RenewedToken(() => fetchOAuth2Token(auth, catalog, pool))
    case 'google':
      return new RenewedToken(() => fetchGoogleToken(auth, catalog))
    case 'sigv4': {
      // The AWS libraries are slow to load, and most deployments never need them.
      const signer = import('./sigv4.ts').then(({ sigv4Signer }) => sigv4Signer(auth))
      const { protocol, hostname, host } = new URL(catalog.url)
      return {
        async headersFor({ method, path, query, body }) {
          const request = { method, protocol, hostname, path, query, body, headers: { host } }
          const signed = await (await signer).sign(request).catch((cause) => {
            rethrowBug(cause)
            throw signInFailed(catalog.name, 'no AWS credentials could be loaded', cause)
          })
          return signed.headers
        },
      }
    }
  }
}

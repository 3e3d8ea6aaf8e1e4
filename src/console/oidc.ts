// OpenID Connect's authorization code flow, with PKCE.
import { errors } from 'jose'
import * as openid from 'openid-client'
import { Issuer } from '../auth/issuer.ts'
import { connect, describedRefusalIn, detailOf, refusalIn } from '../auth/provider.ts'
import type { IssuerConfig, OidcConfig } from '../config/auth.ts'
import { HoldfastError, unauthenticated, unavailable } from '../errors.ts'

// How `openid-client` says that an answer came, and failed its checks.
const FAILED_CHECKS = [
  'OAUTH_INVALID_RESPONSE',
  'OAUTH_JWT_CLAIM_COMPARISON_FAILED',
  'OAUTH_JWT_TIMESTAMP_CHECK_FAILED',
]

export interface Attempt {
  readonly state: string
  readonly nonce: string
  readonly verifier: string
}

export const newAttempt = (): Attempt => ({
  state: openid.randomState(),
  nonce: openid.randomNonce(),
  verifier: openid.randomPKCECodeVerifier(),
})

export class OidcClient {
  private readonly issuer: Issuer

  constructor(
    private readonly config: OidcConfig,
    issuer: IssuerConfig,
  ) {
    // An ID token is addressed to the client, not to the API.
    this.issuer = new Issuer({ ...issuer, audience: [config.clientId], audienceClaim: 'aud' })
  }

  async authorizationUrl({ state, nonce, verifier }: Attempt, redirectUri: string): Promise<string> {
    const parameters = {
      redirect_uri: redirectUri,
      scope: this.config.scope,
      state,
      nonce,
      code_challenge: await openid.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    }
    return this.asClient(async (client) => openid.buildAuthorizationUrl(client, parameters).href)
  }

  /** Who the provider says has signed in, and for how many more seconds it vouches for that. */
  async redeem(callback: URL, { state, nonce, verifier }: Attempt) {
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier }
    const claims = await this.asClient(async (client) => {
      const { id_token = '' } = await openid.authorizationCodeGrant(client, callback, checks)
      // The library leaves the signature to TLS, and would not know of the issuer's `jwksUri`.
      return this.issuer.verify(id_token)
    })
    const { clientId } = this.config
    if ((claims.azp ?? clientId) !== clientId) throw refused('the ID token was issued to another client')
    const until = (claims.exp ?? 0) * 1000 + this.issuer.config.clockTolerance
    return { ...this.issuer.identify(claims), seconds: Math.floor((until - Date.now()) / 1000) }
  }

  private asClient<Result>(step: (client: openid.Configuration) => Promise<Result>): Promise<Result> {
    return connect({ ...this.config, clockTolerance: this.issuer.config.clockTolerance })
      .then(step)
      .catch((error) => {
        throw this.failureOf(error)
      })
  }

  private failureOf(cause: unknown): HoldfastError {
    if (cause instanceof HoldfastError) return cause
    // What came back through the browser is no secret from it.
    const refusal =
      cause instanceof openid.AuthorizationResponseError ? describedRefusalIn(cause) : refusalIn(cause)
    if (refusal) return refused(`the identity provider answered ${refusal}`)
    const failedCheck = cause instanceof openid.ClientError && FAILED_CHECKS.includes(cause.code ?? '')
    if (failedCheck || cause instanceof errors.JOSEError) {
      const detail = detailOf(cause)
      return detail.includes('"nonce"')
        ? refused('the ID token belongs to another sign-in')
        : refused(`the answer or its ID token is not valid (${detail})`)
    }
    return unavailable(`The identity provider at ${this.config.issuer} did not answer as one.`, { cause })
  }
}

export const refused = (why: string) => unauthenticated(`Sign-in failed: ${why}.`)

import { createHmac } from 'node:crypto'
import { jwtVerify, SignJWT } from 'jose'
import { type AuthConfig, type ClientConfig, OWN_ISSUER } from '../config/auth.ts'
import { invalidToken } from './claims.ts'
import type { Guesses } from './guesses.ts'
import { digestOf, matchSecret } from './secrets.ts'

const OWN_TOKEN = { issuer: OWN_ISSUER, algorithms: ['HS256'] }

/** A built-in client, and which of its secrets it signed in with. */
export interface SignIn {
  readonly client: ClientConfig
  readonly secret: string
}

/** The built-in clients and their tokens, for deployments without an identity provider. */
export class Clients {
  constructor(
    private readonly config: AuthConfig,
    private readonly key: Buffer,
    readonly guesses: Guesses,
  ) {}

  has(id: string): boolean {
    return this.config.clients.some((client) => client.id === id)
  }

  /** `decodings` are the ways to decode one offered secret. Throws if the `source` address has guessed too often. */
  signIn(source: string, id: string, ...decodings: string[]): SignIn | undefined {
    const guesser = { source, account: `client ${id}` }
    this.guesses.requireAllowance(guesser)
    const client = this.config.clients.find((candidate) => candidate.id === id)
    const secret = decodings.map((offered) => matchSecret(client?.secret ?? [], offered)).find(Boolean)
    if (client && secret) return { client, secret }
    this.guesses.countWrong(guesser)
    return undefined
  }

  async issue({ client, secret }: SignIn): Promise<{ token: string; seconds: number }> {
    const seconds = Math.floor(this.config.tokenLifetime / 1000)
    const token = await new SignJWT({ cred: this.fingerprint(secret) })
      .setProtectedHeader({ alg: 'HS256' })
      .setIssuer(OWN_ISSUER)
      .setSubject(client.id)
      .setIssuedAt()
      // Rounded up, so that a token lasts at least as long as its client is told.
      .setExpirationTime(Math.ceil(Date.now() / 1000) + seconds)
      .sign(this.key)
    return { token, seconds }
  }

  /** Whether Holdfast issued the token to this client, however long ago. */
  async wasIssuedTo(id: string, token: string): Promise<boolean> {
    const options = { ...OWN_TOKEN, subject: id, currentDate: new Date(0) }
    return jwtVerify(token, this.key, options).then(Boolean, () => false)
  }

  /** A token can be exchanged for a new one without end, so removing its secret must be what stops it. */
  async verify(token: string): Promise<SignIn & { expires: number }> {
    const { payload } = await jwtVerify(token, this.key, { ...OWN_TOKEN, requiredClaims: ['exp'] })
    const client = this.config.clients.find(({ id }) => id === payload.sub)
    const secret = client?.secret.find((candidate) => this.fingerprint(candidate) === payload.cred)
    if (!client || !secret) throw invalidToken('its client or secret has been removed')
    return { client, secret, expires: payload.exp ?? 0 }
  }

  private fingerprint(secret: string): string {
    return createHmac('sha256', this.key).update(digestOf(secret)).digest('base64url').slice(0, 16)
  }
}

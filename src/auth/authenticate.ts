import { decodeJwt, errors } from 'jose'
import { LRUCache } from 'lru-cache'
import { OWN_ISSUER } from '../config/auth.ts'
import type { Config } from '../config/config.ts'
import type { EngineConfig } from '../config/engines.ts'
import { unauthenticated } from '../errors.ts'
import { enginePrincipal, type Principal, userPrincipal } from '../policy/policy.ts'
import { claimAt, invalidToken } from './claims.ts'
import type { Clients } from './clients.ts'
import { Issuer } from './issuer.ts'
import { parseBearer } from './secrets.ts'

/** Who sent a request, from verified claims alone. */
export interface Caller {
  /** `user:NAME` or `engine:NAME`, as logs and changes show it. */
  readonly actor: string
  readonly principal: Principal
  /** Absent on an engine's own token. */
  readonly user?: string
  /** The engine whose own token this is or, for a `plan` engine, to which the user's token was issued. */
  readonly engine?: EngineConfig
  /** When the token stops working, in milliseconds. */
  readonly expires?: number
}

export const ANONYMOUS: Caller = { actor: 'anonymous', principal: { subjects: [], via: 'catalog' } }

// Bounds how long a token outlives the withdrawal of the key that signed it.
const LONGEST_REMEMBERED_MS = 5 * 60_000
const REMEMBERED_BYTES = 32 * 1024 * 1024

export class Authenticator {
  readonly issuers: readonly Issuer[]
  private readonly verified = new LRUCache<string, { caller: Caller; until: number }>({
    maxSize: REMEMBERED_BYTES,
    sizeCalculation: ({ caller }, authorization) => authorization.length + bytesOf(caller),
  })

  constructor(
    private readonly config: Config,
    readonly clients: Clients,
  ) {
    this.issuers = config.auth.issuers.map((issuer) => new Issuer(issuer))
  }

  /** Checking a signature costs more than relaying a load, so a token is checked once and remembered. */
  async authenticate(authorization = ''): Promise<Caller> {
    const known = this.verified.get(authorization)
    if (known && Date.now() < known.until) return known.caller
    const token = parseBearer(authorization)
    if (!token) {
      throw unauthenticated('A bearer token is required. Give the client a credential or a token.')
    }
    try {
      const verified = await this.verify(token)
      const caller = { ...verified.caller, expires: verified.expires * 1000 }
      const until = Math.min(caller.expires, Date.now() + LONGEST_REMEMBERED_MS)
      this.verified.set(authorization, { caller, until })
      return caller
    } catch (error) {
      if (!(error instanceof errors.JOSEError)) throw error
      throw invalidToken(error instanceof errors.JWTExpired ? 'it has expired' : error.message)
    }
  }

  private async verify(token: string): Promise<{ caller: Caller; expires: number }> {
    const claimed = decodeJwt(token).iss
    if (claimed === OWN_ISSUER) {
      const { client, expires } = await this.clients.verify(token)
      const engine = this.engineWhere((identity) => !('iss' in identity) && identity.client === client.id)
      return { caller: callerOf(engine, () => ({ user: client.id, groups: client.groups })), expires }
    }
    const issuer = this.issuers.find(({ config }) => config.issuer === claimed)
    if (!issuer) throw invalidToken('its issuer is not among auth.issuers')
    const claims = await issuer.verify(token)
    const isClaimed = ([name, value]: [string, unknown]) => [claimAt(claims, name)].flat().includes(value)
    const engine = this.engineWhere(
      (identity) => 'iss' in identity && Object.entries(identity).every(isClaimed),
    )
    const expires = (claims.exp ?? 0) + issuer.config.clockTolerance / 1000
    return { caller: callerOf(engine, () => issuer.identify(claims)), expires }
  }

  private engineWhere(matches: (identity: NonNullable<EngineConfig['identity']>) => boolean) {
    const [engine, other] = this.config.engines.filter(({ identity }) => identity && matches(identity))
    if (other) {
      throw unauthenticated(
        `The token fits the identities of both ${engine?.name} and ${other.name}. Make them distinct.`,
      )
    }
    return engine
  }
}

/** An upper estimate. Many short groups take far more room in memory than they do in a token. */
const bytesOf = ({ principal }: Caller): number =>
  principal.subjects.reduce((sum, subject) => sum + 2 * subject.length + 128, 512)

function callerOf(
  engine: EngineConfig | undefined,
  identify: () => { user: string; groups: readonly string[] },
): Caller {
  if (engine && engine.kind !== 'plan')
    return { actor: `engine:${engine.name}`, principal: enginePrincipal(engine.name), engine }
  const { user, groups } = identify()
  const principal = userPrincipal(user, groups, engine ? 'engine' : 'catalog')
  return { actor: `user:${user}`, principal, user, engine }
}

import { setTimeout as sleep } from 'node:timers/promises'
import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey } from 'jose'
import type { IssuerConfig } from '../config/auth.ts'
import { unavailable } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'
import { discover } from './provider.ts'

const TIMEOUT_MS = 5000
// An unknown key id causes a fetch. This bounds how often a stranger can do that.
const COOLDOWN_MS = 2000
const REFRESH_AFTER_MS = 5 * 60_000
const RETRY_AFTER_MS = 10_000
/** Older keys are used only while the provider is known to be down. */
const FRESH_FOR_MS = 10 * 60_000
/** How long one failed fetch shows that. It spans the next retry. */
const KNOWN_DOWN_FOR_MS = 30_000
const GONE = [404, 410]
const BAD_TOKEN_ERRORS = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported]

const since = (time: number): number => performance.now() - time

/** An issuer's public keys. They are fetched when first needed, and the last ones serve through its outage. */
export class Keys {
  private remote: ReturnType<typeof createRemoteJWKSet> | undefined
  private fetchedAt = Number.NEGATIVE_INFINITY
  /** The last fetch that ended. */
  private last: { startedAt: number; endedAt: number; failure?: { cause: unknown } } | undefined
  /** The provider has answered that it has no such keys, which is no outage. */
  private areGone = false
  private fetching: Promise<void> | undefined

  constructor(private readonly config: IssuerConfig) {}

  /** The key that signed a token. */
  readonly find: JWTVerifyGetKey = async (header, token) => {
    const askedAt = performance.now()
    const findAmongHeld = async () => {
      if (!this.remote || !this.areUsable()) throw this.last?.failure?.cause
      return this.remote(header, token)
    }
    try {
      if (!this.areUsable() && !this.hasFailedWithin(COOLDOWN_MS)) await this.fetch()
      return await findAmongHeld().catch(async (error) => {
        if (!(error instanceof errors.JWKSNoMatchingKey)) throw error
        // The key may be newer than the last fetch, and a client takes a 401 as final.
        while (this.last && this.last.startedAt < askedAt && !this.hasFailedWithin(COOLDOWN_MS))
          await this.fetch()
        if (this.last?.failure) throw this.last.failure.cause
        return findAmongHeld()
      })
    } catch (cause) {
      if (BAD_TOKEN_ERRORS.some((kind) => cause instanceof kind)) throw cause
      throw this.cannotFetch('so the token cannot be checked', cause)
    }
  }

  /** For a background job, so that no request waits for keys that have been fetched once. Throws if it fails. */
  async refresh(): Promise<void> {
    if (!this.hasKeys() || since(this.fetchedAt) < REFRESH_AFTER_MS || this.hasFailedWithin(RETRY_AFTER_MS))
      return
    await this.fetch()
    const failure = this.last?.failure
    if (failure) throw this.cannotFetch('and the last ones serve until keysOutage ends', failure.cause)
  }

  /** The age of keys that are due and cannot be fetched again, and otherwise 0. */
  get staleMs(): number {
    const age = since(this.fetchedAt)
    return this.hasKeys() && this.last?.failure && age >= REFRESH_AFTER_MS ? age : 0
  }

  private hasKeys(): boolean {
    return Number.isFinite(this.fetchedAt)
  }

  private areUsable(): boolean {
    const age = since(this.fetchedAt)
    const isDown = !this.areGone && this.hasFailedWithin(KNOWN_DOWN_FOR_MS)
    return age < FRESH_FOR_MS || (isDown && age < this.config.keysOutage)
  }

  private hasFailedWithin(milliseconds: number): boolean {
    return this.last?.failure !== undefined && since(this.last.endedAt) < milliseconds
  }

  /** Callers share one fetch. Its outcome is in `last`. */
  private fetch(): Promise<void> {
    this.fetching ??= this.fetchAfterCooldown().finally(() => {
      this.fetching = undefined
    })
    return this.fetching
  }

  private async fetchAfterCooldown(): Promise<void> {
    const wait = this.last ? COOLDOWN_MS - since(this.last.endedAt) : 0
    if (wait > 0) await sleep(wait)
    const startedAt = performance.now()
    try {
      this.remote ??= await openKeySet(this.config, (status) => (this.areGone = GONE.includes(status)))
      await this.remote.reload()
      this.fetchedAt = performance.now()
      this.last = { startedAt, endedAt: this.fetchedAt }
    } catch (cause) {
      this.last = { startedAt, endedAt: performance.now(), failure: { cause } }
    }
  }

  private cannotFetch(consequence: string, cause: unknown) {
    return unavailable(`The keys of ${this.config.issuer} cannot be fetched, ${consequence}.`, { cause })
  }
}

/** With these durations jose fetches only on `reload`, and keeps its keys if that fails. */
async function openKeySet({ issuer, jwksUri }: IssuerConfig, onStatus: (status: number) => void) {
  return createRemoteJWKSet(new URL(jwksUri ?? (await discover(issuer)).jwks_uri), {
    timeoutDuration: TIMEOUT_MS,
    cooldownDuration: Number.POSITIVE_INFINITY,
    cacheMaxAge: Number.POSITIVE_INFINITY,
    [customFetch]: async (url, init) => {
      const response = await outboundFetch(url, init)
      onStatus(response.status)
      return response
    },
  })
}

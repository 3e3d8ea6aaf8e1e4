// The S3 credential of a filtered table. It seals the caller's own token, so it is whoever that token is, and stops
// working when that does.
import { EncryptJWT, errors, jwtDecrypt } from 'jose'
import { LRUCache } from 'lru-cache'
import type { Caller } from '../auth/authenticate.ts'
import { HoldfastError, unauthenticated } from '../errors.ts'
import type { Keys } from './keys.ts'

export interface Grant {
  /** The `Authorization` header of the request that asked for it. */
  readonly authorization: string
  readonly tableId: string
  /** In milliseconds. */
  readonly expires: number
}

export interface Credential {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken: string
}

export interface Opened {
  readonly grant: Grant
  readonly credential: Credential
}

export class CredentialExpired extends HoldfastError {
  constructor() {
    super('unauthenticated', 'The credential has expired. Load the table again.')
  }
}

const HOUR_MS = 3_600_000
// What a credential lists stays in the cache for as long as it lives.
const MOST_HOURS = 12
const REMEMBERED_BYTES = 8 * 1024 * 1024

/** It falls on a whole second, and stays the same from one request to the next. */
export function credentialExpiry({ expires = 0 }: Caller): number {
  const latest = (Math.floor(Date.now() / HOUR_MS) + MOST_HOURS) * HOUR_MS
  return Math.min(Math.floor(expires / 1000) * 1000, latest)
}

export class Credentials {
  private readonly sealing: Buffer
  /** By session token. A scan sends the same one for every range of every file. */
  private readonly opened = new LRUCache<string, Opened>({
    maxSize: REMEMBERED_BYTES,
    sizeCalculation: (_, sessionToken) => 2 * sessionToken.length,
  })

  constructor(private readonly keys: Keys) {
    this.sealing = Buffer.from(keys.hash('sealing'), 'hex')
  }

  async issue({ authorization, tableId, expires }: Grant): Promise<Credential> {
    const sessionToken = await new EncryptJWT({ authorization, tableId })
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .setExpirationTime(expires / 1000)
      .encrypt(this.sealing)
    return this.credentialWith(sessionToken)
  }

  /** The session token travels with each request and the secret never does, so a signature must be checked too. */
  async open(sessionToken: string): Promise<Opened> {
    const known = this.opened.get(sessionToken)
    if (known && Date.now() < known.grant.expires) return known
    const opened = await this.decrypt(sessionToken)
    this.opened.set(sessionToken, opened)
    return opened
  }

  private async decrypt(sessionToken: string): Promise<Opened> {
    try {
      const { payload } = await jwtDecrypt<Omit<Grant, 'expires'>>(sessionToken, this.sealing)
      const { authorization, tableId, exp = 0 } = payload
      const grant = { authorization, tableId, expires: exp * 1000 }
      return { grant, credential: this.credentialWith(sessionToken) }
    } catch (error) {
      if (!(error instanceof errors.JOSEError)) throw error
      if (error instanceof errors.JWTExpired) throw new CredentialExpired()
      throw unauthenticated('The credential is not one that Holdfast gave out. Load the table again.')
    }
  }

  private credentialWith(sessionToken: string): Credential {
    return {
      accessKeyId: `HOLDFAST${this.keys.hash('key id', sessionToken).slice(0, 12).toUpperCase()}`,
      secretAccessKey: this.keys.hash('secret', sessionToken),
      sessionToken,
    }
  }
}

import { errors, type JWTPayload, jwtVerify } from 'jose'
import type { IssuerConfig } from '../config/auth.ts'
import { claimAt, groupsIn, invalidToken, userIn } from './claims.ts'
import { Keys } from './keys.ts'

/** One identity provider whose tokens are accepted. */
export class Issuer {
  readonly keys: Keys

  constructor(readonly config: IssuerConfig) {
    this.keys = new Keys(config)
  }

  async verify(token: string): Promise<JWTPayload> {
    const { issuer, audience, audienceClaim } = this.config
    const clockTolerance = this.config.clockTolerance / 1000
    const options = { issuer, requiredClaims: ['exp'], clockTolerance }
    const { payload } = await jwtVerify(token, this.keys.find, options).catch((error) => {
      const isEarly = error instanceof errors.JWTClaimValidationFailed && error.claim === 'nbf'
      if (!isEarly || error.reason !== 'check_failed') throw error
      throw invalidToken(
        `its "nbf" claim is in the future. Correct the clocks, or raise the issuer's clockTolerance`,
      )
    })

    const claimed = [claimAt(payload, audienceClaim)].flat()
    if (!audience.some((ours) => claimed.includes(ours))) {
      throw invalidToken(
        `its "${audienceClaim}" claim does not name Holdfast's audience. Ask for a token with that audience, or correct the issuer's audience or audienceClaim`,
      )
    }
    return payload
  }

  /** The user and groups that verified claims name, with this issuer's prefix. */
  identify(claims: JWTPayload): { user: string; groups: string[] } {
    const { userClaim, groupsClaim, prefix } = this.config
    return {
      user: prefix + userIn(claims, userClaim),
      groups: groupsIn(claims, groupsClaim).map((group) => prefix + group),
    }
  }
}

import { setTimeout as sleep } from 'node:timers/promises'
import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey } from 'jose'
import type { IssuerConfig } from '../config/auth.ts'
import { unavailable } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'
import { discover } from './provider.ts'

const TIMEOUT_MS = 5000
// An unknown key id makes jose fetch the keys again. This bounds how often a stranger can cause that.
const REFETCH_COOLDOWN_MS = 2000
// A timer can fire a little before the wall clock, which jose reads, says that it is due.
const TIMER_SLACK_MS = 20
const BAD_TOKEN_ERRORS = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported]

/** Finds the key that signed a token among an issuer's, which are fetched when first needed. */
export function keyFinder(config: IssuerConfig): JWTVerifyGetKey {
  let opening: ReturnType<typeof openKeySet> | undefined
  return async (header, token) => {
    try {
      opening ??= openKeySet(config).catch((error) => {
        setTimeout(() => (opening = undefined), REFETCH_COOLDOWN_MS).unref()
        throw error
      })
      const keys = await opening
      const wasCoolingDown = keys.coolingDown
      return await keys(header, token).catch(async (error) => {
        if (!wasCoolingDown || !(error instanceof errors.JWKSNoMatchingKey)) throw error
        // The key may be newer than the last fetch, and a client takes a 401 as final.
        await sleep(REFETCH_COOLDOWN_MS + TIMER_SLACK_MS)
        return keys(header, token)
      })
    } catch (cause) {
      if (BAD_TOKEN_ERRORS.some((kind) => cause instanceof kind)) throw cause
      throw unavailable(`The keys of ${config.issuer} cannot be fetched, so the token cannot be checked.`, {
        cause,
      })
    }
  }
}

async function openKeySet({ issuer, jwksUri }: IssuerConfig) {
  return createRemoteJWKSet(new URL(jwksUri ?? (await discover(issuer)).jwks_uri), {
    timeoutDuration: TIMEOUT_MS,
    cooldownDuration: REFETCH_COOLDOWN_MS,
    [customFetch]: outboundFetch,
  })
}

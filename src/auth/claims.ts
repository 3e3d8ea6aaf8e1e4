// Reads a user and their groups from verified claims.
import type { JWTPayload } from 'jose'
import { type HoldfastError, unauthenticated } from '../errors.ts'
import { isRecord } from '../validation.ts'

// A list that a provider's attribute mapping has turned into text, such as `["a","b"]` or `[a, b]`.
const LIST_AS_TEXT = /^\s*\[.*\]\s*$/s
const EMPTY_AS_TEXT = /^[\s[\]]*$/

export const invalidToken = (why: string): HoldfastError => unauthenticated(`The token is not valid: ${why}.`)

const member = (value: unknown, key: string): unknown =>
  isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined

/** A claim by its own name or, failing that, by a dotted path such as `realm_access.roles`. */
export const claimAt = (claims: JWTPayload, name: string): unknown =>
  member(claims, name) ?? name.split('.').reduce<unknown>(member, claims)

export function userIn(claims: JWTPayload, name: string): string {
  const user = claimAt(claims, name)
  if (typeof user === 'string' && /^[^\p{Cc}\p{Cs}]+$/u.test(user)) return user
  throw invalidToken(`it has no usable "${name}" claim`)
}

/** Groups that cannot be read are never "no groups": that would free the user from every restriction on them. */
export function groupsIn(claims: JWTPayload, name: string): string[] {
  const groups = listAt(claims, name)
  if (!groups) {
    throw invalidToken(
      `its "${name}" claim is not a list of names. Have the identity provider send one, or correct the issuer's groupsClaim`,
    )
  }
  const marker = isDistributed(claims, name) ? '_claim_names' : groups.length === 0 && overageMarker(claims)
  if (marker) {
    throw invalidToken(
      `the identity provider left the user's groups out of it, as its "${marker}" claim says. Have the provider send only the groups that are assigned to this application, or send roles and name their claim in the issuer's groupsClaim`,
    )
  }
  return groups
}

/** Undefined if the claim, or one on the path to it, has another shape. One name may stand for a list of one. */
function listAt(claims: JWTPayload, name: string): string[] | undefined {
  let value: unknown = claims
  for (const key of member(claims, name) == null ? name.split('.') : [name]) {
    if (!isRecord(value)) return undefined
    value = member(value, key)
    if (value == null) return []
  }
  if (typeof value === 'string' && EMPTY_AS_TEXT.test(value)) return []
  if (typeof value === 'string') return LIST_AS_TEXT.test(value) ? undefined : [value]
  return Array.isArray(value) && value.every((each) => typeof each === 'string') ? value : undefined
}

/** OpenID Connect Core 5.6.2: the claim's value is elsewhere, so whatever the token has may be only a part. */
function isDistributed({ _claim_names: names }: JWTPayload, name: string): boolean {
  return isRecord(names) && Object.keys(names).some((each) => `${name}.`.startsWith(`${each}.`))
}

/** Entra ID's markers say "groups" even where it was set to send them in another claim. */
function overageMarker(claims: JWTPayload): string | undefined {
  if (claims.hasgroups && claims.hasgroups !== 'false') return 'hasgroups'
  if (isRecord(claims._claim_names)) return isDistributed(claims, 'groups') ? '_claim_names' : undefined
  return ['_claim_names', '_claim_sources'].find((marker) => claims[marker] != null)
}

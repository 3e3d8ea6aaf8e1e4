// Callers see these messages, so they hold no address and no free text from the token endpoint.
import { HoldfastError } from '../errors.ts'
import { NotDelivered } from './not-delivered.ts'

/** From RFC 6749 and RFC 8707. Anything else in `error` could be an echo of the secret. */
const OAUTH_ERRORS: readonly unknown[] = [
  'invalid_request',
  'invalid_client',
  'invalid_grant',
  'invalid_scope',
  'invalid_target',
  'unauthorized_client',
  'unsupported_grant_type',
  'access_denied',
  'server_error',
  'temporarily_unavailable',
]

const messageFor = (catalog: string, why: string) =>
  `Holdfast could not get its token for the catalog behind ${catalog}: ${why}.`

export const signInFailed = (catalog: string, why: string, cause?: unknown): HoldfastError =>
  new NotDelivered(messageFor(catalog, why), cause)

/** The token endpoint answered, with no token. */
export function tokenRefused(catalog: string, status: number, body: unknown): HoldfastError {
  const answered = `the token endpoint answered ${status}`
  if (status === 429)
    return new HoldfastError('too_many_requests', messageFor(catalog, `${answered}. Try again later`))
  const { error } = Object(body)
  const detail = OAUTH_ERRORS.includes(error) ? `(${error})` : 'without a token'
  return signInFailed(catalog, `${answered} ${detail}`)
}

export function tokenEndpointDown(catalog: string, error: unknown): HoldfastError {
  const { name, code, cause } = Object(error)
  const why = name === 'TimeoutError' ? 'timed out' : (cause?.code ?? code)
  const shown = typeof why === 'string' ? why : 'no response'
  return signInFailed(catalog, `the token endpoint did not answer (${shown})`, error)
}

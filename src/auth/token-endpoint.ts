// POST /v1/oauth/tokens: RFC 6749 client credentials, and the RFC 8693 exchanges that Java clients send.
import { UnsecuredJWT } from 'jose'
import { HoldfastError } from '../errors.ts'
import { type Answer, jsonAnswer } from '../iceberg/answer.ts'
import { outboundFetch } from '../outbound.ts'
import type { Clients, SignIn } from './clients.ts'
import type { Guesses } from './guesses.ts'
import { parseBasic } from './secrets.ts'

const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange'
const ACCESS_TOKEN = 'urn:ietf:params:oauth:token-type:access_token'
const NO_STORE = { 'cache-control': 'no-store' }
const PROVIDER_TIMEOUT_MS = 10_000

interface TokenRequest {
  readonly form: URLSearchParams
  readonly authorization: string | undefined
  /** The client's address. */
  readonly source: string
}

export const grantToken = (clients: Clients, tokenUrl: string | undefined, request: TokenRequest) =>
  answerGrant(clients, tokenUrl, request).catch((error) => {
    if (!(error instanceof HoldfastError)) throw error
    // Too many wrong secrets. PyIceberg can show a message only beside one of the RFC's own codes.
    return refuse(error.status, 'invalid_client', error.message)
  })

async function answerGrant(clients: Clients, tokenUrl: string | undefined, request: TokenRequest) {
  const { form } = request
  const grant = form.get('grant_type')
  const basic = parseBasic(request.authorization)
  const subject = form.get('subject_token') ?? ''
  const id = basic?.id ?? form.get('client_id') ?? ''

  // An unknown id is treated as a wrong secret, limit and all, so that the answer does not tell them apart.
  const isOurs = clients.has(id) || (!tokenUrl && grant === 'client_credentials')
  if (isOurs && (grant === 'client_credentials' || grant === EXCHANGE)) {
    // Java renews an expired token by sending it with its own secret, even the token of one of its users.
    if (grant === EXCHANGE && !(await clients.wasIssuedTo(id, subject)) && !isUnsigned(subject, form))
      return notRenewed()
    const secret = basic?.secret ?? form.get('client_secret') ?? ''
    const signIn = clients.signIn(request.source, id, secret, ...(basic ? [formDecoded(secret)] : []))
    if (signIn) return issue(clients, signIn)
    return refuse(401, 'invalid_client', 'The client id or secret is wrong.')
  }
  if (grant === EXCHANGE) {
    const actor = form.get('actor_token')
    const signIn = await clients.verify(actor ?? subject).catch(() => undefined)
    if (signIn) return actor === null || isUnsigned(subject, form) ? issue(clients, signIn) : notRenewed()
  }
  if (tokenUrl && !clients.has(id)) return forwardWithinLimit(clients.guesses, tokenUrl, request)
  if (grant === EXCHANGE) return notRenewed()
  const error = grant ? 'unsupported_grant_type' : 'invalid_request'
  return refuse(400, error, `grant_type must be client_credentials or ${EXCHANGE}.`)
}

/** Trino's sessions name their user in an unsigned token, and expect the actor's own identity back. */
function isUnsigned(subject: string, form: URLSearchParams): boolean {
  try {
    return form.has('actor_token') && Boolean(UnsecuredJWT.decode(subject))
  } catch {
    return false
  }
}

const notRenewed = (): Answer =>
  refuse(400, 'invalid_grant', 'The token has expired, or Holdfast did not issue it to this client.')

async function issue(clients: Clients, signIn: SignIn): Promise<Answer> {
  const { token, seconds } = await clients.issue(signIn)
  const types = { token_type: 'bearer', issued_token_type: ACCESS_TOKEN }
  return { ...jsonAnswer({ access_token: token, ...types, expires_in: seconds }), headers: NO_STORE }
}

/** The provider sees only Holdfast's address, so it cannot tell a guesser from the client's owner. */
function forwardWithinLimit(guesses: Guesses, tokenUrl: string, request: TokenRequest): Promise<Answer> {
  const { form, authorization, source } = request
  const basic = parseBasic(authorization)
  const offersSecret =
    /^basic/i.test(authorization ?? '') || form.has('client_secret') || form.has('password')
  if (!offersSecret) return forward(tokenUrl, request)

  // Providers differ in how they read an id, and in which of several they believe.
  const named = [...(basic ? [formDecoded(basic.id)] : []), ...form.getAll('client_id')]
  const [id = '', another] = new Set(named.map((each) => each.trim().toLowerCase()))
  // An expired token is an `invalid_grant` too, and is no guess.
  const errors = form.has('password') ? /"invalid_(client|grant)"/ : /"invalid_client"/
  const isWrong = ({ status, body }: Answer) =>
    status === 401 || (status === 400 && errors.test(String(body)))
  const account = `provider ${another === undefined ? id : ''}`
  return guesses.attempt({ source, account }, () => forward(tokenUrl, request), isWrong)
}

async function forward(tokenUrl: string, { form, authorization }: TokenRequest): Promise<Answer> {
  try {
    const response = await outboundFetch(tokenUrl, {
      method: 'POST',
      headers: authorization ? { authorization } : {},
      body: form,
      redirect: 'error',
      signal: AbortSignal.timeout(PROVIDER_TIMEOUT_MS),
    })
    return { status: response.status, headers: NO_STORE, body: Buffer.from(await response.arrayBuffer()) }
  } catch {
    return refuse(503, 'temporarily_unavailable', 'The identity provider at auth.tokenUrl did not answer.')
  }
}

function refuse(status: number, error: string, description: string): Answer {
  return jsonAnswer({ error, error_description: description }, status)
}

/** The RFC has the secret form-encoded inside Basic. Iceberg's own clients leave it as it is. */
const formDecoded = (secret: string): string => new URLSearchParams(`secret=${secret}`).get('secret') ?? ''

// Gets a person's tokens by the device flow (RFC 8628), and renews them.
import { decodeJwt } from 'jose'
import * as openid from 'openid-client'
import type { LoginSettings } from '../admin/sign-in.ts'
import { connect, describedRefusalIn, detailOf, type Registration, refusalIn } from '../auth/provider.ts'
import { type SavedSignIn, SignInFile } from './saved-sign-ins.ts'

export interface Prompt {
  readonly link: string
  readonly code: string
}

export async function signInOnDevice(
  settings: LoginSettings,
  show: (prompt: Prompt) => void,
): Promise<SavedSignIn> {
  let deadline = Number.POSITIVE_INFINITY
  try {
    const client = await connect(settings)
    if (!client.serverMetadata().device_authorization_endpoint)
      throw new Error('it does not offer the device flow')
    const device = await openid.initiateDeviceAuthorization(client, { scope: settings.scope })
    deadline = Date.now() + device.expires_in * 1000
    show({ link: device.verification_uri_complete ?? device.verification_uri, code: device.user_code })
    return signInFrom(settings, await openid.pollDeviceAuthorizationGrant(client, device))
  } catch (error) {
    if (Date.now() >= deadline) throw new Error('The code expired unused. Run holdfast login again.')
    throw new Error(`Cannot sign in at ${settings.issuer}: ${describedRefusalIn(error) ?? detailOf(error)}.`)
  }
}

/** The token of the sign-in that is saved for this server, if there is one, renewed if it is due. */
export async function savedToken(url: string): Promise<string | undefined> {
  const file = new SignInFile(url)
  const first = await file.read()
  if (!first || Date.now() < first.renewAt) return first?.accessToken
  return file.locked(async () => {
    // Another command may have renewed it meanwhile.
    const saved = await file.read()
    if (!saved || Date.now() < saved.renewAt) return saved?.accessToken
    const renewed = await renew(url, saved)
    await file.write(renewed)
    return renewed.accessToken
  })
}

/** Asks the provider that issued the tokens, whichever one the server names now. */
async function renew(url: string, saved: SavedSignIn): Promise<SavedSignIn> {
  const ended = (why: string) => new Error(`Your sign-in has ended: ${why}. Run holdfast login --url ${url}`)
  const { refreshToken } = saved
  if (!refreshToken) throw ended('the identity provider gave no refresh token')
  try {
    return signInFrom(saved, await openid.refreshTokenGrant(await connect(saved), refreshToken), refreshToken)
  } catch (error) {
    const refusal = refusalIn(error)
    if (refusal && !isBusy(error)) throw ended(`the identity provider answered ${refusal}`)
    if (Date.now() < saved.expiresAt) return saved
    throw new Error(`Cannot renew your sign-in at ${saved.issuer}: ${refusal ?? detailOf(error)}.`)
  }
}

/** Such a refusal says nothing about the refresh token. */
const isBusy = (error: unknown): boolean =>
  error instanceof openid.ResponseBodyError &&
  (error.status === 429 || ['temporarily_unavailable', 'server_error'].includes(error.error))

function signInFrom(
  { issuer, clientId, clockTolerance }: Registration,
  granted: openid.TokenEndpointResponse,
  earlierRefreshToken?: string,
): SavedSignIn {
  const { access_token: accessToken, refresh_token: refreshToken = earlierRefreshToken } = granted
  const now = Date.now()
  const expiresAt =
    granted.expires_in === undefined
      ? (decodeJwt(accessToken).exp ?? 0) * 1000
      : now + granted.expires_in * 1000
  // Halfway, so that a token that is handed to another client has time left.
  const renewAt = refreshToken ? (now + expiresAt) / 2 : expiresAt
  return { issuer, clientId, clockTolerance, accessToken, refreshToken, renewAt, expiresAt }
}

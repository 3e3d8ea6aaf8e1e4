import { createHash, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { exportJWK, generateKeyPair, SignJWT } from 'jose'

const DEVICE_CODE = 'urn:ietf:params:oauth:grant-type:device_code'

const newKey = async () => ({ kid: randomUUID(), ...(await generateKeyPair('ES256')) })

/**
 * An OpenID provider on a socket, which a browser needs. It signs in whoever `claims` says, without asking.
 * A refresh token works once. `deviceError` is its answer to a device code, and `tamper` changes an ID token.
 * `refusal`, a status and a body, is its answer to every token request while it is set.
 * While `isSilent`, it answers nothing and keeps each response in `unanswered`.
 */
export async function startIdentityProvider({ clientId = '', clientSecret = '' } = {}) {
  let key = await newKey()
  const codes = new Map()
  const polled = new Set()
  const provider = {
    url: '',
    claims: {},
    lifetime: 3600,
    deviceError: undefined,
    refusal: undefined,
    tamper: (token) => token,
    givesRefreshTokens: true,
    isDown: false,
    isGone: false,
    isSilent: false,
    unanswered: [],
    refreshTokens: new Set(),
    mint(claims) {
      const iat = Math.floor(Date.now() / 1000)
      return new SignJWT({ iss: provider.url, aud: 'holdfast', iat, exp: iat + 3600, ...claims })
        .setProtectedHeader({ alg: 'ES256', kid: key.kid })
        .sign(key.privateKey)
    },
    async rotateKey() {
      key = await newKey()
    },
    stop: () => void server.close().closeAllConnections(),
  }

  async function grant() {
    const refresh_token = provider.givesRefreshTokens ? randomUUID() : undefined
    provider.refreshTokens.add(refresh_token)
    const access_token = await provider.mint({ jti: randomUUID(), ...provider.claims })
    return { access_token, token_type: 'Bearer', expires_in: provider.lifetime, refresh_token }
  }

  async function redeem(form, { authorization }) {
    const asked = codes.get(form.get('code'))
    codes.delete(form.get('code'))
    const isValid =
      authorization === `Basic ${btoa(`${clientId}:${clientSecret}`)}` &&
      asked?.redirect_uri === form.get('redirect_uri') &&
      asked.code_challenge === createHash('sha256').update(form.get('code_verifier')).digest('base64url')
    if (!isValid) return { error: 'invalid_grant' }
    const token = await provider.mint({ aud: clientId, nonce: asked.nonce, ...provider.claims })
    return { ...(await grant()), id_token: provider.tamper(token) }
  }

  function poll(form) {
    if (polled.has(form.get('device_code')))
      return provider.deviceError ? { error: provider.deviceError } : grant()
    polled.add(form.get('device_code'))
    return { error: 'authorization_pending' }
  }

  const grants = {
    authorization_code: redeem,
    [DEVICE_CODE]: poll,
    refresh_token: (form) =>
      provider.refreshTokens.delete(form.get('refresh_token')) ? grant() : { error: 'invalid_grant' },
  }

  const answers = {
    '/.well-known/openid-configuration': () => ({
      issuer: provider.url,
      jwks_uri: `${provider.url}/keys`,
      authorization_endpoint: `${provider.url}/authorize`,
      device_authorization_endpoint: `${provider.url}/device`,
      token_endpoint: `${provider.url}/token`,
      id_token_signing_alg_values_supported: ['ES256'],
    }),
    '/keys': async () => ({ keys: [{ kid: key.kid, ...(await exportJWK(key.publicKey)) }] }),
    '/token': (form, headers) => grants[form.get('grant_type')](form, headers),
    '/device': () => ({
      device_code: randomUUID(),
      user_code: 'WDJB-MJHT',
      verification_uri: `${provider.url}/activate`,
      expires_in: 60,
      interval: 0.05,
    }),
  }

  const server = createServer({ maxHeaderSize: 128 * 1024 }, async (request, response) => {
    if (provider.isSilent) return provider.unanswered.push(response)
    if (provider.isDown) return response.writeHead(503).end()
    if (provider.isGone) return response.writeHead(404).end()
    const { pathname, searchParams } = new URL(request.url, provider.url)
    if (pathname === '/authorize') {
      const [code, asked] = [randomUUID(), Object.fromEntries(searchParams)]
      codes.set(code, asked)
      const location = `${asked.redirect_uri}?${new URLSearchParams({ code, state: asked.state })}`
      return response.writeHead(302, { location }).end()
    }
    const form = new URLSearchParams(await text(request))
    const refusal = pathname === '/token' ? provider.refusal : undefined
    const answer = refusal?.body ??
      (await answers[pathname]?.(form, request.headers)) ?? { error: 'invalid_request' }
    response
      .writeHead(refusal?.status ?? (answer.error ? 400 : 200), { 'content-type': 'application/json' })
      .end(JSON.stringify(answer))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  provider.url = `http://127.0.0.1:${server.address().port}`
  return provider
}

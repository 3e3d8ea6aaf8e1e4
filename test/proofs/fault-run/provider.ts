import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { exportJWK, generateKeyPair, SignJWT } from 'jose'

const TOKEN_REUSE_MS = 1000

/** An identity provider. Its tokens are renewed every second, so that replicas keep needing its keys. */
export async function startProvider() {
  const provider = { isDown: false }
  const tokens = new Map()
  const server = createServer(async (_, response) => {
    if (provider.isDown) return response.destroy()
    response.end(
      JSON.stringify({ keys: [{ ...(await exportJWK(provider.key.publicKey)), kid: provider.key.kid }] }),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const issuer = `http://127.0.0.1:${server.address().port}`
  const rotate = async () => {
    provider.key = { ...(await generateKeyPair('ES256')), kid: randomUUID() }
  }
  const tokenOf = (user) => {
    if (!(tokens.get(user)?.until > Date.now())) {
      const claims = new SignJWT({ iss: issuer, aud: 'holdfast', sub: user }).setExpirationTime('10m')
      const token = claims
        .setProtectedHeader({ alg: 'ES256', kid: provider.key.kid })
        .sign(provider.key.privateKey)
      tokens.set(user, { token, until: Date.now() + TOKEN_REUSE_MS })
    }
    return tokens.get(user).token
  }
  await rotate()
  return Object.assign(provider, {
    issuer,
    rotate,
    tokenOf,
    stop: () => server.close().closeAllConnections(),
  })
}

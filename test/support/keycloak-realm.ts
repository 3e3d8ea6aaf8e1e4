/** The realm of docs/sign-in.md, with `people` by name and groups. Each one's secret or password is `NAME-secret`. */
export function lakeRealm({ holdfastUrl, people }) {
  const mapper = (protocolMapper, config) => ({
    name: protocolMapper,
    protocol: 'openid-connect',
    protocolMapper,
    config: { 'access.token.claim': 'true', ...config },
  })
  const client = (clientId, settings) => ({
    clientId,
    standardFlowEnabled: false,
    protocolMappers: [
      mapper('oidc-audience-mapper', { 'included.custom.audience': 'holdfast' }),
      mapper('oidc-group-membership-mapper', {
        'claim.name': 'groups',
        'full.path': 'false',
        'id.token.claim': 'true',
      }),
    ],
    ...settings,
  })
  const person = ([username, groups]) => ({
    username,
    groups,
    enabled: true,
    // Keycloak asks for these at the first sign-in if they are missing.
    email: `${username}@example.com`,
    firstName: username,
    lastName: username,
    credentials: [{ type: 'password', value: `${username}-secret` }],
  })
  return {
    realm: 'lake',
    enabled: true,
    revokeRefreshToken: true,
    oauth2DevicePollingInterval: 1,
    groups: [...new Set(['loaders', ...Object.values(people).flat()])].map((name) => ({ name })),
    clients: [
      client('nightly', { secret: 'nightly-secret', serviceAccountsEnabled: true }),
      client('holdfast-cli', {
        publicClient: true,
        attributes: { 'oauth2.device.authorization.grant.enabled': 'true' },
      }),
      client('holdfast-console', {
        secret: 'holdfast-console-secret',
        standardFlowEnabled: true,
        redirectUris: [`${holdfastUrl}/console/callback`],
        attributes: { 'pkce.code.challenge.method': 'S256' },
      }),
    ],
    users: [
      ...Object.entries(people).map(person),
      {
        username: 'service-account-nightly',
        enabled: true,
        serviceAccountClientId: 'nightly',
        groups: ['loaders'],
      },
    ],
  }
}

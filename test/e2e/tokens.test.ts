// The tokens that identity providers really issue: without their groups, very large, or oddly addressed.
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { Client, ok } from '../support/client.ts'
import { startIdentityProvider } from '../support/identity-provider.ts'
import { useLab } from '../support/lab.ts'

const COGNITO = 'https://cognito.example.com/pool'
const URL_CLAIM = 'https://example.com/groups'

const provider = await startIdentityProvider()
afterAll(() => provider.stop())
const named = (issuer, settings) => ({
  issuer,
  audience: 'holdfast',
  jwksUri: `${provider.url}/keys`,
  ...settings,
})
const lab = useLab({
  auth: {
    issuers: [
      { issuer: provider.url, audience: 'holdfast' },
      named(COGNITO, { audience: 'app', audienceClaim: 'client_id', groupsClaim: 'cognito:groups' }),
      named('polaris', { audience: 'app', audienceClaim: 'client_id' }),
      named('roles', { groupsClaim: 'roles' }),
      named('nested', { groupsClaim: 'realm.roles' }),
      named('url', { groupsClaim: URL_CLAIM }),
      named('strict', { clockTolerance: 0 }),
    ],
    tokenUrl: `${provider.url}/token`,
  },
  engines: [
    {
      name: 'trino',
      kind: 'opa',
      secret: 's',
      catalogs: { iceberg: 'lake' },
      identity: { iss: 'polaris', sub: 'svc-trino' },
    },
  ],
})

let table: string
beforeAll(async () => {
  table = `${await lab.namespace('t')}.t`
  await lab.rule({ allow: 'select', table: `lake.${table}`, to: 'everyone' })
  await lab.rule({ mask: 'hash', table: `lake.${table}`, columns: 'email', to: 'group:contractors' })
})

const holder = async (claims) =>
  new Client(lab.url, { prefix: 'lake', token: await provider.mint({ sub: 'kim', ...claims }) })
const load = async (claims) => (await holder(claims)).load(table)
const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds
const manyGroups = (count) => Array.from({ length: count }, (_, n) => `team-${String(n).padStart(31, '0')}`)

describe('a mask for a group', () => {
  const elsewhere = (claim) => ({ _claim_names: { [claim]: 'src1' }, _claim_sources: { src1: {} } })

  test.each([
    [{ hasgroups: true }, 'hasgroups'],
    [{ hasgroups: 'true', groups: [] }, 'hasgroups'],
    [{ hasgroups: true, groups: '' }, 'hasgroups'],
    [{ hasgroups: true, groups: '[]' }, 'hasgroups'],
    [{ hasgroups: true, iss: 'roles' }, 'hasgroups'],
    [elsewhere('groups'), '_claim_names'],
    [{ ...elsewhere('groups'), groups: ['some'] }, '_claim_names'],
    [{ ...elsewhere('groups'), iss: 'roles' }, '_claim_names'],
    [{ ...elsewhere('realm'), iss: 'nested' }, '_claim_names'],
    [{ ...elsewhere(URL_CLAIM), iss: 'url' }, '_claim_names'],
    [{ _claim_names: '{"groups":"src1"}' }, '_claim_names'],
    [{ _claim_sources: { src1: {} } }, '_claim_sources'],
    [{ groups: { contractors: true } }, 'not a list'],
    [{ groups: [['contractors']] }, 'not a list'],
    [{ groups: ['staff', 7] }, 'not a list'],
    [{ groups: false }, 'not a list'],
    [{ groups: '["contractors"]' }, 'not a list'],
    [{ groups: '["contractors"]\n' }, 'not a list'],
    [{ iss: 'nested', realm: '{"roles":["contractors"]}' }, 'not a list'],
    [{ iss: 'nested', realm: [{ roles: ['contractors'] }] }, 'not a list'],
  ])('is not escaped with %j, which gets 401 and the way out', async (claims, cause) => {
    const kim = await holder(claims)
    for (const { status, error } of [await kim.load(table), await kim.api('GET', '/rules')]) {
      expect([status, error.message]).toEqual([401, expect.stringMatching(`${cause}.*groupsClaim`)])
    }
  })

  test.each([
    { groups: 'contractors' },
    { groups: ['contractors'], hasgroups: true },
    { iss: 'roles', roles: ['contractors'], ...elsewhere('groups') },
    { iss: 'url', [URL_CLAIM]: ['contractors'] },
  ])('applies with %j', async (claims) => {
    expect((await load(claims)).error.reason).toBe('restricted_table')
  })

  test.each([
    {},
    { groups: [] },
    { groups: null },
    { groups: '' },
    { groups: '[]' },
    { hasgroups: false },
    { iss: 'nested' },
    elsewhere('address'),
  ])('leaves alone someone in no group, with %j', async (claims) => {
    expect((await load(claims)).status).toBe(200)
  })
})

describe('a large token', () => {
  test('is read to the last of its 500 groups', async () => {
    expect((await load({ groups: manyGroups(500) })).status).toBe(200)
    expect((await load({ groups: [...manyGroups(499), 'contractors'] })).status).toBe(403)
  })

  test('of 64 KiB works on the catalog, the admin API, the console and the token route', async () => {
    const kim = await holder({ groups: [...manyGroups(1260), 'auditors'] })
    expect(kim.token.length).toBeGreaterThan(64 * 1024)
    await ok(kim.load(table))
    await ok(kim.api('GET', '/rules'))
    await ok(kim.get('/console/sign-in'))

    provider.refreshTokens.add(kim.token)
    const form = { grant_type: 'refresh_token', refresh_token: kim.token, actor_token: kim.token }
    const { body } = await ok(kim.post('/v1/oauth/tokens', String(new URLSearchParams(form))))
    expect(body.token_type).toBe('Bearer')
  })

  test.each([2000, 50_000])('with %i groups is told the limit and the way out', async (count) => {
    const { status, error } = await load({ groups: manyGroups(count) })
    expect([status, error.code, error.message]).toEqual([
      431,
      431,
      expect.stringMatching(/96 KiB.*fewer groups/),
    ])
  })
})

describe('an audience in another claim', () => {
  const cognito = { iss: COGNITO, aud: undefined, client_id: 'app' }

  test('is accepted from the issuer that is set up so', async () => {
    expect((await load(cognito)).status).toBe(200)
    expect((await load({ ...cognito, 'cognito:groups': ['contractors'] })).status).toBe(403)
  })

  test.each([
    [{ client_id: 'other' }, '"client_id"'],
    [{ client_id: undefined, aud: 'app' }, '"client_id"'],
    [{ iss: provider.url, client_id: 'holdfast' }, '"aud"'],
  ])('is refused with %j', async (claims, cause) => {
    const { status, error } = await load({ ...cognito, ...claims })
    expect([status, error.message]).toEqual([401, expect.stringContaining(cause)])
  })
})

test('an issuer that is not a URL names users and engines', async () => {
  const actorOf = async (sub) => {
    const caller = await holder({ iss: 'polaris', aud: undefined, client_id: 'app', sub })
    return (await ok(caller.api('GET', '/whoami'))).body.actor
  }
  expect([await actorOf('kim'), await actorOf('svc-trino')]).toEqual(['user:kim', 'engine:trino'])
})

test.each([
  ['nbf', 1, 'clockTolerance'],
  ['exp', -1, 'expired'],
])('a clock that is a little off is forgiven in %s', async (claim, direction, cause) => {
  const offBy = (seconds, claims = {}) => load({ [claim]: inSeconds(direction * seconds), ...claims })
  expect((await offBy(5)).status).toBe(200)
  for (const { status, error } of [await offBy(60), await offBy(10, { iss: 'strict' })]) {
    expect([status, error.message]).toEqual([401, expect.stringContaining(cause)])
  }
})

test('a token without nbf is valid at once, however far ahead the clock that issued it is', async () => {
  expect((await load({ iat: inSeconds(120) })).status).toBe(200)
})

test('a new key is accepted at once, even just after the keys were fetched', async () => {
  for (let rotation = 0; rotation < 2; rotation++) {
    await provider.rotateKey()
    expect((await load({})).status).toBe(200)
  }
})

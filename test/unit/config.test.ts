import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { loadConfig } from '../../src/config/load.ts'
import { PolicyFiles } from '../../src/config/policy-files.ts'

const folder = scratchFolder('config')
afterAll(() => rmSync(folder, { recursive: true }))

const CATALOG = 'catalogs:\n  - name: lake\n    url: http://catalog:8181/\n'
const variable = (name) => `\${${name}}`

function load(text, environment = {}) {
  writeFileSync(join(folder, 'holdfast.yaml'), text)
  return loadConfig(join(folder, 'holdfast.yaml'), environment)
}

test('a catalog is all that is needed', () => {
  expect(load(CATALOG)).toMatchObject({
    listen: { host: '127.0.0.1', port: 8282 },
    catalogs: [{ url: 'http://catalog:8181', mode: 'enforce', auth: { type: 'none' } }],
    holds: { deadline: 90_000, queue: 5000, cooldown: 3000, doubt: 300_000 },
  })
})

test('a variable fills in a value and can add no structure', () => {
  const text = `${CATALOG}listen:\n  port: ${variable('PORT')}\nauth:\n  clients:\n    - id: etl\n      secret: ${variable('SECRET')}\n`
  const config = load(text, { PORT: '9000', SECRET: 'a\naccess: {admin: everyone}' })
  expect([config.listen.port, config.auth.clients[0].secret, config.access.admin]).toEqual([
    9000,
    ['a\naccess: {admin: everyone}'],
    [],
  ])
})

test.each([
  ['', 'catalogs: is required'],
  [`${CATALOG}    mdoe: observe`, ':4: catalogs[0].mdoe: unknown key'],
  [`${CATALOG}    mode: audit`, ':4: catalogs[0].mode'],
  [`${CATALOG}holds:\n  queue: 5`, ':5: holds.queue: must be a duration'],
  [`${CATALOG}replicas: { outage: 10m }`, ':4: replicas.outage: needs database and redis'],
  [`${CATALOG}replicas: { outage: 30s }`, ':4: replicas.outage: must be longer than replicas.lease'],
  [`${CATALOG}holds:\n  queue: 30d`, ':5: holds.queue: must be under 596h'],
  [`${CATALOG}retention:\n  history: 0`, ':5: retention.history: must be above 0'],
  [`${CATALOG}    url: again`, ':4: Map keys must be unique'],
  [`${CATALOG}redis: ${variable('REDIS')}`, ':4: the variable REDIS is not set'],
  [CATALOG.replace('8181/', '8181/v1'), 'without /v1'],
  [`${CATALOG}    auth: {type: passthrough}`, 'serviceAuth: is required with passthrough'],
  [`${CATALOG}  - {name: LAKE, url: "http://other"}`, ':4: catalogs[1].name: is used twice'],
  [`${CATALOG}engines:\n  - {name: r, kind: plan, identity: {iss: "https://id"}}`, 'at least one more claim'],
  [
    `${CATALOG}engines:\n  - {name: t, kind: ranger, secret: s, catalogs: {iceberg: pond}}`,
    'no catalog named pond',
  ],
  [
    `${CATALOG}auth:\n  issuers:\n    - {issuer: polaris, audience: a}`,
    /:6: auth.issuers\[0].issuer.*add jwksUri/,
  ],
  [
    `${CATALOG}auth:\n  issuers:\n    - {issuer: holdfast, audience: a, jwksUri: "https://id/keys"}`,
    "Holdfast's own tokens",
  ],
  [`${CATALOG}auth:\n  login: {issuer: "https://id", clientId: cli}`, ':5: auth.login.issuer: is not among'],
])('a mistake names its line and cause (%#)', (text, message) => {
  expect(() => load(text)).toThrow(message)
})

test('a duration may be in days, and retention longer than any timer', () => {
  const { retention, reconcile } = load(`${CATALOG}retention: {history: 400d}\nreconcile: {grace: 2d}`)
  expect([retention, reconcile.grace]).toEqual([{ history: 400 * 86_400_000 }, 2 * 86_400_000])
})

test('the example policies are valid', () => {
  expect(
    new PolicyFiles(join(import.meta.dirname, '../../policies')).policy.rules.map(({ id }) => id),
  ).toContain('hash-email')
})

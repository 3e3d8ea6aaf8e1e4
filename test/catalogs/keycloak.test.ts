// Real Keycloak, the real command line, and real Chromium.
import { execFile } from 'node:child_process'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { decodeProtectedHeader } from 'jose'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { launchChromium } from '../../peers/chromium.ts'
import { type Keycloak, startKeycloak } from '../../peers/keycloak.ts'
import { Child, freePort } from '../../peers/process.ts'
import { Client, ok } from '../support/client.ts'
import { lakeRealm } from '../support/keycloak-realm.ts'
import { HOLDFAST, signIn, useLab } from '../support/lab.ts'
import { folderWith } from '../support/terminal.ts'

const TEAMS = Array.from({ length: 497 }, (_, n) => `department-of-many-projects-team-number-${n}`)
const PEOPLE = {
  kim: ['analysts', 'auditors'],
  lee: [],
  max: [...TEAMS, 'analysts', 'auditors', 'temps'],
}

let keycloak: Keycloak
let browser: Awaited<ReturnType<typeof launchChromium>>
let table: string
const issuer = () => `${keycloak.url}/realms/lake`
const tokenUrl = () => `${issuer()}/protocol/openid-connect/token`

afterAll(() => Promise.all([browser?.close(), keycloak?.stop()]))
const lab = useLab(async () => {
  keycloak = await startKeycloak()
  return {
    listen: { port: await freePort() },
    auth: {
      issuers: [{ issuer: issuer(), audience: 'holdfast', userClaim: 'preferred_username' }],
      tokenUrl: tokenUrl(),
      login: { issuer: issuer(), clientId: 'holdfast-cli' },
    },
    console: {
      oidc: { issuer: issuer(), clientId: 'holdfast-console', clientSecret: 'holdfast-console-secret' },
    },
  }
})

beforeAll(async () => {
  await keycloak.admin('POST', '', lakeRealm({ holdfastUrl: lab.url, people: PEOPLE }))
  browser = await launchChromium()
  table = `${await lab.namespace('orders')}.orders`
  await lab.rule({ allow: 'select', table: `lake.${table}`, to: ['group:analysts', 'group:loaders'] })
  await lab.rule({ mask: 'hash', table: `lake.${table}`, columns: 'email', to: 'group:temps' })
})

const holder = (token) => new Client(lab.url, { prefix: 'lake', token })

async function serviceToken() {
  const form = { grant_type: 'client_credentials', client_id: 'nightly', client_secret: 'nightly-secret' }
  return (await (await fetch(tokenUrl(), { method: 'POST', body: new URLSearchParams(form) })).json())
    .access_token
}

/** A browser in which nobody has signed in yet. */
async function newPage() {
  const page = await browser.newPage()
  page.setDefaultTimeout(120_000)
  onTestFinished(() => page.close())
  return page
}

async function enterPassword(page, name) {
  await page.locator('#username').fill(name)
  await page.locator('#password').fill(`${name}-secret`)
  await page.getByRole('button', { name: 'Sign In' }).click()
}

/** Runs `holdfast login`, and follows its link as that person. */
async function logIn(name) {
  const home = folderWith({})
  const env = { PATH: process.env.PATH, XDG_CONFIG_HOME: home, HOLDFAST_URL: lab.url }
  const login = new Child(process.execPath, [...HOLDFAST, 'login'], { env })
  onTestFinished(() => login.stop())
  const [, link] = await login.waitFor(/(http\S+user_code=\S+)\n/)
  const page = await newPage()
  await page.goto(link)
  await enterPassword(page, name)
  await page.getByRole('button', { name: 'Yes' }).click()
  expect(await login.exited, login.output).toBe(0)

  const run = async (...args) =>
    (await promisify(execFile)(process.execPath, [...HOLDFAST, ...args], { env })).stdout
  function makeDue() {
    const file = join(home, 'holdfast', readdirSync(join(home, 'holdfast'))[0])
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), renewAt: 0 }))
  }
  return { said: login.output, run, makeDue, token: async () => (await run('token')).trimEnd() }
}

test('a service signs in by client credentials, at Keycloak or through Holdfast', async () => {
  for (const token of [await serviceToken(), await signIn(lab.url, 'nightly')]) {
    const { body } = await holder(token).api('GET', '/whoami')
    expect(body).toEqual({ actor: 'user:service-account-nightly', groups: ['loaders'] })
    await ok(holder(token).load(table))
  }
  await expect(signIn(lab.url, 'nightly', 'wrong')).rejects.toThrow('got 401')
})

test('a person signs in with `holdfast login`, and stays signed in until Keycloak ends the session', async () => {
  const kim = await logIn('kim')
  expect(kim.said).toContain('as user:kim, in 2 groups')
  expect(await kim.run('access', `lake.${table}`)).toContain('group:analysts')
  const first = await kim.token()
  await ok(holder(first).load(table))

  // This realm accepts each refresh token once.
  kim.makeDue()
  const [renewed, alongside] = await Promise.all([kim.token(), kim.token()])
  expect([renewed === first, renewed === alongside]).toEqual([false, true])
  kim.makeDue()
  await ok(holder(await kim.token()).load(table))

  const [{ id }] = await keycloak.admin('GET', '/lake/users?username=kim')
  await keycloak.admin('POST', `/lake/users/${id}/logout`)
  kim.makeDue()
  await expect(kim.token()).rejects.toThrow(/sign-in has ended.*holdfast login/)
})

test('a person gains access by joining a group', async () => {
  const lee = await logIn('lee')
  expect((await holder(await lee.token()).load(table)).status).toBe(404)

  const [user] = await keycloak.admin('GET', '/lake/users?username=lee')
  const group = await keycloak.admin('GET', '/lake/group-by-path/analysts')
  await keycloak.admin('PUT', `/lake/users/${user.id}/groups/${group.id}`)
  lee.makeDue()
  expect((await holder(await lee.token()).load(table)).status).toBe(200)
})

test('a person in 500 groups signs in, and a mask for one of them applies', async () => {
  const max = await logIn('max')
  expect(max.said).toContain('in 500 groups')
  const token = await max.token()
  expect(token.length).toBeGreaterThan(16 * 1024)
  expect((await holder(token).load(table)).error.reason).toBe('restricted_table')
  expect(await max.run('access', `lake.${table}`)).toContain('group:analysts')
})

test.each([
  ['kim', 200],
  ['max', 200],
  ['lee', 403],
])("%s signs in to the console, and their groups decide the rules page's %i", async (name, status) => {
  const page = await newPage()
  await page.goto(`${lab.url}/console/rules`)
  await page.getByRole('link', { name: 'Continue with single sign-on' }).click()
  await enterPassword(page, name)
  await page.waitForURL(`${lab.url}/console/rules`)
  expect(await page.locator('body').innerText()).toContain(`user:${name}`)
  expect((await page.reload()).status()).toBe(status)
  expect((await page.goto(`${lab.url}/console/tables`)).status()).toBe(403)
})

test('a key rotation needs no restart, and a key that is withdrawn stops working', async () => {
  const [old, withdrawn] = [await serviceToken(), await serviceToken()]
  const providerType = 'org.keycloak.keys.KeyProvider'
  const [oldKey] = await keycloak.admin('GET', `/lake/components?type=${providerType}&name=rsa-generated`)
  const addKey = (priority) =>
    keycloak.admin('POST', '/lake/components', {
      name: `rsa-${priority}`,
      providerId: 'rsa-generated',
      providerType,
      config: { priority: [String(priority)] },
    })

  await addKey(200)
  const fresh = await serviceToken()
  expect(decodeProtectedHeader(fresh).kid).not.toBe(decodeProtectedHeader(old).kid)
  await ok(holder(fresh).load(table))
  await ok(holder(old).load(table))

  // The next new key makes Holdfast fetch the keys again, as it otherwise would within 10 minutes.
  await keycloak.admin('DELETE', `/lake/components/${oldKey.id}`)
  await addKey(300)
  await ok(holder(await serviceToken()).load(table))
  expect((await holder(withdrawn).load(table)).status).toBe(401)
})

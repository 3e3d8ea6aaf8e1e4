// `policy test`: against a server if one is given, and otherwise against the files alone.
import type { Command } from 'commander'
import { authSchema } from '../config/auth.ts'
import type { Config } from '../config/config.ts'
import { PolicyFiles } from '../config/policy-files.ts'
import type { PolicyDocument } from '../policy/document.ts'
import { Policy } from '../policy/policy.ts'
import { parseRule } from '../policy/rule.ts'
import { Tables } from '../policy/table/tables.ts'
import type { TestReport } from '../reports/policy-tests.ts'
import { counted, listed } from '../wording.ts'
import { api, type ClientOptions } from './client.ts'
import { savedToken } from './device-flow.ts'
import { print, printJson } from './output.ts'

interface Options extends ClientOptions {
  readonly source: string
  readonly offline?: boolean
}

export async function testPolicy(path: string, options: Options, command: Command): Promise<void> {
  const files = new PolicyFiles(path)
  if (!files.policy.tests?.length) {
    throw new Error(
      `${path} has no tests. Add a list under "tests:", such as {user: bob, table: lake.sales.orders, allowed: false}.`,
    )
  }
  const offline = options.offline ?? !(await namesServer(options, command))
  const report = offline
    ? await testAlone(files.policy)
    : await api(options).policy.test.$post({ query: { source: options.source }, json: files.policy })
  if (report.failures.length > 0) process.exitCode = 1
  const failures = report.failures.map((each) => ({
    ...each,
    place: files.placeOf('test', String(each.index)),
  }))
  if (options.json) return printJson({ ...report, failures, offline })
  for (const { place, message } of failures) print(`${place}: ${message}`)
  if (offline)
    print(
      "Tested the files alone, without a server: no table's columns, and no other rules or tags, are known.",
    )
  printTestSummary(offline ? { ...report, byName: [] } : report)
}

/** Prints nothing if there were no tests. */
export function printTestSummary({ passed, failures, byName }: TestReport): void {
  if (byName.length > 0) print(`Tested by name, since Holdfast knows no such table: ${listed(byName)}.`)
  if (failures.length > 0) print(`${counted(failures.length, 'test')} failed, ${passed} passed.`)
  else if (passed > 0) print(`${counted(passed, 'test')} passed.`)
}

/** A server that is named and cannot be asked is an error, so that CI never falls back unnoticed. */
async function namesServer({ url, token, credential }: Options, command: Command): Promise<boolean> {
  return Boolean(
    token || credential || command.getOptionValueSource('url') !== 'default' || (await savedToken(url)),
  )
}

async function testAlone({ rules, roles, attributes = {}, tests = [] }: PolicyDocument): Promise<TestReport> {
  const policy = new Policy()
  for (const [name, members] of Object.entries(roles)) policy.putRole(name, members)
  for (const [subject, values] of Object.entries(attributes)) policy.attributes.set(subject, values)
  for (const rule of rules) policy.putRule(parseRule({ ...rule, origin: 'file' }))
  // Imported here, so that the other commands start quickly.
  const { runTests } = await import('../reports/policy-tests.ts')
  // Only these two are read. With no built-in clients, a user is in just the groups that a test gives.
  const config: Pick<Config, 'auth' | 'catalogs'> = { auth: authSchema.parse({}), catalogs: [] }
  return runTests(config as Config, { policy, tables: new Tables() }, tests)
}

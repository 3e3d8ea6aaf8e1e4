import { Command } from 'commander'
import { PolicyFiles } from '../config/policy-files.ts'
import { policyJsonSchema } from '../config/policy-schema.ts'
import { counted } from '../wording.ts'
import { ApiError, api, type ClientOptions } from './client.ts'
import { remoteBelow, withExamples } from './command.ts'
import { print, printable, printJson } from './output.ts'
import { printDiff, printImpact, summaryOf } from './policy-diff.ts'
import { hasPolicyFile, pullInto, startPolicyFile } from './policy-pull.ts'

interface Options extends ClientOptions {
  readonly source: string
  readonly ifVersion?: string
  readonly detailedExitcode?: boolean
  readonly strict?: boolean
  readonly all?: boolean
}

const HAS_CHANGES = 2
const NO_POLICY: Pick<PolicyFiles, 'policy'> = {
  policy: { version: 1, roles: {}, rules: [] },
}

export function policyCommand(): Command {
  const policy = new Command('policy').description('manage rules and roles as files')
  const withSource = (name: string, description: string, flags = '') =>
    withExamples(
      remoteBelow(policy)(`${name} <path>`, description),
      `policy ${name} policies/${flags}`,
    ).option('--source <name>', 'whose rules these are: each source changes only its own', 'default')
  const exitCodes = 'exit with 2 if there are changes or drift; 1 always means that apply would fail'

  withExamples(policy.command('check <path>'), 'policy check policies/ --strict')
    .description('check a file or folder, without a server')
    .option('--strict', 'fail on warnings too')
    .option('--json', 'print JSON')
    .action(check)
  withSource('plan', 'show what apply would change', ' --detailed-exitcode')
    .option('--detailed-exitcode', exitCodes)
    .action(plan)
  withSource('apply', 'apply a file or folder in one transaction', ' --source sales')
    .option('--if-version <version>', 'apply only if the policy is still at the version that plan printed')
    .action(apply)
  withSource('pull', 'rewrite the files to match what renames and drops did')
    .option('--all', 'also add the rules and roles that were made through the API or the console')
    .action(pull)
  withExamples(policy.command('schema'), 'policy schema > policy.schema.json')
    .description('print the JSON Schema of policy files, for editors')
    .action(() => printJson(policyJsonSchema()))
  return withExamples(policy, 'policy check policies/', 'policy plan policies/', 'policy apply policies/')
}

async function check(path: string, options: Options): Promise<void> {
  const files = new PolicyFiles(path)
  const [rules, roles] = [files.policy.rules.length, Object.keys(files.policy.roles).length]
  const warnings = files.warnings()
  if (options.strict && warnings.length > 0) process.exitCode = 1
  if (options.json) return printJson({ rules, roles, warnings })
  for (const warning of warnings) print(warning)
  print(`${path} is valid: ${counted(rules, 'rule')}, ${counted(roles, 'role')}.`)
}

async function plan(path: string, options: Options): Promise<void> {
  const files = readAndWarn(path)
  const report = await api(options).policy.plan.$post(inputOf(files, options))
  if (report.problems.length > 0) process.exitCode = 1
  else if (options.detailedExitcode && report.entries.length > 0) process.exitCode = HAS_CHANGES
  if (options.json) return printJson(report)
  printDiff(report, files)
  printImpact(report, files)
  const summary = summaryOf(report, ['to create', 'to change', 'to delete'])
  const at = `at policy version ${report.policyVersion}`
  print(report.entries.length === 0 ? `No changes ${at}.` : `Plan ${at}: ${summary}`)
}

async function apply(path: string, options: Options): Promise<void> {
  const files = readAndWarn(path)
  const applied = api(options).policy.apply.$post(inputOf(files, options))
  const report = await applied.catch((error) => {
    if (!(error instanceof ApiError)) throw error
    const places = error.rows.flatMap(
      ({ kind, id }) => files.placeOf(kind === 'role' ? kind : 'rule', id) ?? [],
    )
    throw places.length > 0 ? new Error(`${places.join(', ')}: ${error.message}`) : error
  })
  if (options.json) return printJson(report)
  printDiff(report, files)
  print(
    `Applied as policy version ${report.policyVersion}: ${summaryOf(report, ['created', 'changed', 'deleted'])}`,
  )
}

async function pull(path: string, options: Options): Promise<void> {
  const whole = options.all ? await api(options).policy.$get() : undefined
  const existing = hasPolicyFile(path) ? new PolicyFiles(path) : undefined
  const report = await api(options).policy.plan.$post(inputOf(existing ?? NO_POLICY, options))
  // Only now: applying the empty file that a failed pull had left would delete every rule.
  if (!existing) startPolicyFile(path)
  const pulled = pullInto(existing ?? new PolicyFiles(path), report, whole)
  if (options.json) return printJson(pulled)
  for (const { action, kind, id, discarded = {} } of pulled.entries) {
    print(`${action} ${kind} ${id}`)
    for (const [field, value] of Object.entries(discarded))
      print(`  Holdfast's ${field} replaced your edit, which was ${JSON.stringify(value)}`)
  }
  print(pulled.files.length > 0 ? `Rewrote ${pulled.files.join(', ')}.` : 'The files are up to date.')
}

function readAndWarn(path: string): PolicyFiles {
  const files = new PolicyFiles(path)
  for (const warning of files.warnings()) console.error(printable(warning))
  return files
}

const inputOf = ({ policy }: Pick<PolicyFiles, 'policy'>, { source, ifVersion }: Options) => ({
  query: { source, ifVersion },
  json: policy,
})

import { Command } from 'commander'
import { stringify } from 'yaml'
import { loadConfig } from '../config/load.ts'
import { fold } from '../policy/names.ts'
import { parseNamespaceName } from '../policy/scope/scope.ts'
import type { CheckResult } from '../reports/catalog-check/result.ts'
import { listed } from '../wording.ts'
import { type Texts, withExamples } from './command.ts'
import { print, printJson, printTable } from './output.ts'
import { configOption } from './serve.ts'

type CheckOptions = Texts<'config' | 'write'> & { readonly json?: boolean }

export function catalogCommand(): Command {
  const catalog = new Command('catalog').description(
    'examine a catalog before Holdfast is put in front of it',
  )
  catalog
    .command('check <name>')
    .description('say what a catalog supports, which promises that limits, and which settings to add')
    .addOption(configOption())
    .option('--write <namespace>', 'also create, rename and drop a scratch table in this namespace')
    .option('--json', 'print JSON')
    .action(check)
  return withExamples(
    catalog,
    'catalog check lake --config holdfast.yaml',
    'catalog check lake --config holdfast.yaml --write sandbox',
  )
}

async function check(name: string, options: CheckOptions): Promise<void> {
  if (!options.config) throw new Error('Give --config FILE, with the catalog to check in it.')
  const { catalogs } = loadConfig(options.config, process.env)
  const config = catalogs.find((catalog) => fold(catalog.name) === fold(name))
  if (!config)
    throw new Error(
      `${options.config} has no catalog ${name}, only ${listed(catalogs.map((each) => each.name))}.`,
    )
  const scratch =
    options.write === undefined ? undefined : [config.name, ...parseNamespaceName(options.write)]

  // Imported here, so that the other commands start quickly.
  const { checkCatalog } = await import('../reports/catalog-check/check.ts')
  const checks = await checkCatalog(config, scratch)
  const settings = Object.assign({}, ...checks.map((result) => result.settings))
  if (checks.some(({ outcome }) => outcome === 'failed')) process.exitCode = 1
  if (options.json) return printJson({ catalog: config.name, checks, settings })
  printReport(config.name, checks, settings)
  if (!scratch && !process.exitCode)
    print('Nothing was written. Add --write NAMESPACE to try creates, commits and renames.')
}

function printReport(name: string, checks: readonly CheckResult[], settings: object): void {
  const rows = checks.map(({ check, outcome, promise = '', sentence }) => [check, outcome, promise, sentence])
  printTable(['Check', 'Result', 'Limits', 'Detail'], rows)
  print()
  if (checks.some(({ outcome }) => outcome === 'failed'))
    print(`Holdfast cannot serve ${name} until what failed is mended.`)
  else if (Object.keys(settings).length === 0) print('No setting needs to be added.')
  if (Object.keys(settings).length === 0) return
  print(`Add to catalog ${name}:`)
  for (const line of stringify(settings).split('\n')) print(line && `    ${line}`)
}

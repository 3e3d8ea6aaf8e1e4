import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Command } from 'commander'
import { loadConfig } from '../config/load.ts'
import type { ConfigFiles } from '../engines/setup/files.ts'
import { engineFiles } from '../engines/setup/index.ts'
import type { EngineStatus } from '../reports/engines.ts'
import { api, type ClientOptions, readPages } from './client.ts'
import { remoteBelow } from './command.ts'
import { print, printJson, printTable } from './output.ts'
import { configOption } from './serve.ts'

type ConfigOptions = ClientOptions & { config?: string; out?: string }

const SUSPENSIONS = [
  ['suspend', 'stop waiting for an engine, and stop serving it tables'],
  ['resume', 'end a suspension'],
] as const

export function enginesCommand(): Command {
  const engines = new Command('engines').description('list, suspend and configure query engines')
  const command = remoteBelow(engines)
  command('list', 'show each engine, its state and its instances', { isDefault: true })
    .allowExcessArguments(false)
    .action(list)
  for (const [verb, description] of SUSPENSIONS) {
    command(`${verb} <name>`, description).action(async (name: string, options: ClientOptions) => {
      const status = await api(options).engines[':name'][verb].$post({ param: { name } })
      if (options.json) printJson(status)
      else print(`${status.name} is ${status.state}.`)
    })
  }
  command('config <name>', "print an engine's own configuration files")
    .addOption(configOption())
    .option('--out <folder>', 'write the files into this folder instead')
    .addHelpText(
      'after',
      '\nWith --config, no server is needed and the files hold their secrets. Otherwise they name environment variables.',
    )
    .action(async (name: string, options: ConfigOptions, command: Command) => {
      const isUrlGiven = command.getOptionValueSource('url') !== 'default'
      const files = options.config
        ? filesFromConfig(options.config, name, isUrlGiven ? options.url : undefined)
        : await filesFromServer(options, name)
      if (options.out) writeFiles(files, options.out)
      else if (options.json) printJson({ files })
      else printFiles(files)
    })
  return engines
}

async function list(options: ClientOptions): Promise<void> {
  const page = await readPages(api(options).engines.$get, { query: {} })
  if (options.json) return printJson(page)
  const instancesOf = ({ instances, policyVersion }: EngineStatus) =>
    instances
      .filter(({ live }) => live)
      .map(({ plugin, version }) => (version < policyVersion ? `${plugin} (behind)` : plugin))
      .join(', ')
  printTable(
    ['name', 'kind', 'state', 'live instances'],
    page.items.map((engine) => [engine.name, engine.kind, engine.state, instancesOf(engine)]),
    'No engines are configured.',
  )
}

function filesFromConfig(path: string, name: string, givenUrl: string | undefined): ConfigFiles {
  const config = loadConfig(path, process.env)
  const { host, port } = config.listen
  const url = config.publicUrl ?? givenUrl ?? `http://${host.includes(':') ? `[${host}]` : host}:${port}`
  return engineFiles(config, name, { url, withSecrets: true })
}

async function filesFromServer(options: ClientOptions, name: string): Promise<ConfigFiles> {
  const query = { url: options.url }
  return (await api(options).engines[':name'].config.$get({ param: { name }, query })).files
}

function printFiles(files: ConfigFiles): void {
  for (const [path, text] of Object.entries(files))
    for (const line of [`# ${path}`, ...text.split('\n')]) print(line)
}

/** Nothing is overwritten: the files on a running engine have its storage settings too. */
function writeFiles(files: ConfigFiles, folder: string): void {
  const paths = Object.keys(files).map((path) => join(folder, path))
  const taken = paths.filter((path) => existsSync(path))
  if (taken.length > 0) throw new Error(`Will not overwrite ${taken.join(', ')}. Choose another folder.`)
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, name)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, text, { mode: 0o600 })
    print(`Wrote ${path}`)
  }
}

import { Command, Option } from 'commander'
import { loadConfig } from '../config/load.ts'
import { createLog } from '../log.ts'
import { withExamples } from './command.ts'
import { endQuickStart, type QuickStartOptions, quickStart } from './quick-start.ts'

export const configOption = (): Option =>
  new Option('--config <file>', 'the configuration file').env('HOLDFAST_CONFIG')

export function serveCommand(): Command {
  const withoutFile = (flags: string, description: string) =>
    new Option(flags, description).conflicts('config')
  const command = new Command('serve')
    .description('run the proxy')
    .addOption(configOption())
    .addOption(withoutFile('--upstream <url>', 'run in front of this catalog, without a configuration file'))
    .addOption(withoutFile('--warehouse <name>', 'with --upstream: the warehouse to ask it for'))
    .addOption(withoutFile('--port <port>', 'with --upstream: the port on 127.0.0.1 (default: 8282)'))
    .addOption(
      withoutFile('--data-dir <folder>', 'with --upstream: where to keep the store (default: .holdfast)'),
    )
    .action(serve)
  return withExamples(command, 'serve --upstream http://localhost:8181', 'serve --config holdfast.yaml')
}

async function serve(options: QuickStartOptions & { config?: string }): Promise<void> {
  if (!options.config && !options.upstream)
    throw new Error('Give --config FILE, or --upstream URL to start without one.')
  const quick = options.config ? undefined : quickStart(options)
  const config = quick?.config ?? loadConfig(options.config ?? '', process.env)
  const log = createLog(config.log.level)
  // Before the start: as a container's first process, Node would ignore a signal that has no handler yet.
  const signalled = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve))
  // Imported here, so that the other commands start quickly.
  const { startHoldfast } = await import('../app.ts')
  const holdfast = await startHoldfast(config, log)
  if (!quick) endQuickStart(config)
  const catalogs = config.catalogs.map(({ name }) => name)
  log.info({ url: holdfast.url, metrics: holdfast.metricsUrl, catalogs }, 'listening')
  quick?.greet(holdfast.url)

  await signalled
  log.info('shutting down')
  await holdfast.close()
  log.info('stopped')
}

import { Command, Option } from 'commander'
import { loadConfig } from '../config/load.ts'
import { createLog, type Log } from '../log.ts'
import { LogOutput } from '../log-output.ts'
import type { Metrics } from '../metrics.ts'
import { withExamples } from './command.ts'
import { keepHeapSmall } from './heap.ts'
import { exitOnOutputError } from './output.ts'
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
  // Before the start: as a container's first process, Node would ignore a signal that has no handler yet.
  const signalled = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve))
  keepHeapSmall()
  // Imported here, so that the other commands start quickly.
  const [{ startHoldfast }, { Metrics }] = await Promise.all([import('../app.ts'), import('../metrics.ts')])
  const metrics = new Metrics()
  const { log, output } = openLog(config.log.level, metrics)
  try {
    const holdfast = await startHoldfast(config, log, metrics)
    if (!quick) endQuickStart(config)
    const catalogs = config.catalogs.map(({ name }) => name)
    log.info({ url: holdfast.url, metrics: holdfast.metricsUrl, catalogs }, 'listening')
    quick?.greet(holdfast.url)

    await signalled
    log.info('shutting down')
    await holdfast.close()
    log.info('stopped')
  } finally {
    output.limitWaitAtExit()
  }
}

function openLog(level: string, { droppedLogLines }: Metrics): { log: Log; output: LogOutput } {
  // Unlike the other commands, this one has work to do when its reader has gone.
  process.stdout.off('error', exitOnOutputError)
  const output = new LogOutput(process.stdout, {
    onDropped: (lines) => droppedLogLines.inc(lines),
    onResumed: (lines) => log.error({ lines }, 'dropped log lines that standard output did not take'),
  })
  const log = createLog(level, output)
  return { log, output }
}

import { Command, Option } from 'commander'
import type { AdminClient, Answer } from '../admin/client.ts'
import { api, type ClientOptions, readPages } from './client.ts'
import { remoteBelow } from './command.ts'
import { print, printJson, printTable } from './output.ts'

type Report = Answer<AdminClient['acls'][':name']['sync']['$post']>
type Job = Report['changes'][number]

const STATES = ['queued', 'running', 'parked', 'done'] as const

export function aclsCommand(): Command {
  const acls = new Command('acls').description('keep storage ACLs in step with the rules')
  const command = remoteBelow(acls)
  command('status', 'count the jobs of each target', { isDefault: true }).action(status)
  command('jobs <target>', 'list the jobs of a target, one for each folder')
    .addOption(new Option('--state <state>', 'only those in this state').choices(STATES))
    .action(jobs)
  command('sync <target>', 'apply what is outstanding, and wait for it')
    .option('--dry-run', 'show what would be applied')
    .option('--force', 'apply every folder again')
    .action(sync)
  command('audit <target>', 'compare the ACLs with the rules')
    .option('--repair', 'put right what differs')
    .action(audit)
  command('retry <target>', 'queue parked jobs again')
    .option('--path <path>', 'only the job at this path below the root')
    .action(retry)
  return acls
}

async function status(options: ClientOptions): Promise<void> {
  const { items: targets } = await readPages(api(options).acls.$get, { query: {} })
  if (options.json) return printJson(targets)
  const rows = targets.map(({ name, type, root, dryRun, jobs }) => [
    name,
    dryRun ? `${type} (dry run)` : type,
    root,
    ...STATES.map((state) => String(jobs[state])),
  ])
  printTable(['target', 'type', 'root', ...STATES], rows, 'No ACL target is configured.')
}

async function jobs(name: string, options: ClientOptions & { state?: Job['state'] }): Promise<void> {
  const query = { state: options.state }
  const { items: found } = await readPages(api(options).acls[':name'].jobs.$get, { param: { name }, query })
  if (options.json) return printJson(found)
  const rows = found.map((job) => [
    job.path || '.',
    job.state,
    String(job.processed),
    entriesOf(job),
    job.error ?? job.drift ?? job.withheld ?? '',
  ])
  printTable(['folder', 'state', 'paths', 'entries', 'note'], rows, 'No jobs.')
}

async function sync(name: string, options: ClientOptions & { dryRun?: true; force?: true }): Promise<void> {
  const query = { dryRun: String(!!options.dryRun), force: String(!!options.force) }
  const report = await api(options).acls[':name'].sync.$post({ param: { name }, query })
  if (!report.dryRun && isUnfinished(report.jobs)) process.exitCode = 1
  if (options.json) return printJson(report)
  const rows = report.changes.map((job) => [job.path || '.', entriesOf(job), job.removes.join(' ')])
  printTable(['folder', 'entries', 'removes'], rows, 'Nothing was outstanding.')
  print(report.dryRun ? 'This was a dry run: nothing was changed.' : countsOf(report.jobs))
}

async function audit(name: string, options: ClientOptions & { repair?: true }): Promise<void> {
  const query = { repair: String(!!options.repair) }
  const report = await api(options).acls[':name'].audit.$post({ param: { name }, query })
  if (options.repair ? isUnfinished(report.jobs) : report.drift.length > 0) process.exitCode = 1
  if (options.json) return printJson(report)
  const rows = report.drift.map((job) => [job.path || '.', job.drift ?? ''])
  printTable(['folder', 'drift'], rows, 'No drift.')
  print(`Looked at ${report.paths} paths in ${report.folders} folders. ${countsOf(report.jobs)}`)
}

async function retry(name: string, options: ClientOptions & { path?: string }): Promise<void> {
  const query = { path: options.path }
  const report = await api(options).acls[':name'].retry.$post({ param: { name }, query })
  if (options.json) return printJson(report)
  print(`Jobs queued again: ${report.requeued}.`)
}

const isUnfinished = (counts: Report['jobs']) => counts.queued + counts.parked > 0
const countsOf = (counts: Report['jobs']) =>
  `Jobs: ${STATES.map((state) => `${counts[state]} ${state}`).join(', ')}.`
const entriesOf = ({ entries }: Job) =>
  Object.entries(entries)
    .map((entry) => entry.join(':'))
    .join(' ')

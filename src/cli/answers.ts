import { type Command, Option } from 'commander'
import { ACTIONS } from '../policy/rule-spec.ts'
import { filterText, limitsText, renameEffects, wayInText } from '../reports/rule-text.ts'
import { api, type ClientOptions, readPages } from './client.ts'
import { remoteCommand, splitList, type Texts } from './command.ts'
import { indent, print, printJson, printLines, printTable } from './output.ts'

type Question = Texts<'user' | 'engine' | 'subject' | 'table' | 'namespace' | 'column' | 'action' | 'at'>

interface Options extends ClientOptions, Question {
  readonly groups?: string[]
  readonly via?: 'catalog' | 'engine'
  readonly detailedExitcode?: boolean
}

const REFUSED = 2

const groupsOption = () =>
  new Option(
    '--groups <names>',
    "their groups, with commas between; a built-in client's are known",
  ).argParser(addNames)
const addNames = (names: string, earlier: string[] = []) => [...earlier, ...splitList(names)]
const viaOption = () => new Option('--via <way>', 'as a direct client, or as the user of an engine')
const atOption = () => new Option('--at <time>', 'a past date, time or policy version')
const exitOption = () => new Option('--detailed-exitcode', 'exit with 2 if the answer is no')

export const explainCommand = (): Command =>
  remoteCommand(
    'explain',
    'say whether someone may do something, and which rules decide',
    'explain lake.sales.orders --user ada --groups analysts',
    'explain lake.sales.orders --user etl --action alter --at 2026-03-01',
    'explain --namespace lake.sales --engine trino --action create',
  )
    .argument('[table]', 'the table or view')
    .option('--table <name>', 'the same as the argument')
    .option('--namespace <name>', 'a namespace, instead of a table')
    .option('--user <name>', 'the user')
    .addOption(groupsOption())
    .option('--engine <name>', "an engine's own token, instead of a user")
    .addOption(new Option('--action <action>', 'what they want to do').choices(ACTIONS).default('select'))
    .option('--column <name>', 'one column, or the path of a field')
    .addOption(viaOption().choices(['catalog', 'engine']))
    .addOption(atOption())
    .addOption(exitOption())
    .action(explain)

export const accessCommand = (): Command =>
  remoteCommand(
    'access',
    'list who may read a table or column, or what a subject may read',
    'access lake.sales.orders --column email',
    'access --subject group:analysts --at 2026-03-01T09:30:00Z',
  )
    .argument('[table]', 'the table or view')
    .option('--table <name>', 'the same as the argument')
    .option('--column <name>', 'one column, or the path of a field')
    .option('--subject <subject>', 'user:NAME, group:NAME, role:NAME, engine:NAME or everyone')
    .addOption(groupsOption())
    .addOption(atOption())
    .action(access)

export const renameCheckCommand = (): Command =>
  remoteCommand(
    'rename-check',
    'show what a rename would carry, or why it would be refused',
    'rename-check lake.sales.orders lake.archive.orders --user etl',
  )
    .argument('<from>', "the table's name")
    .argument('<to>', 'its new name')
    .option('--user <name>', 'also check that this user may do it')
    .addOption(groupsOption())
    .addOption(exitOption())
    .action(renameCheck)

async function explain(named: string | undefined, options: Options): Promise<void> {
  const { user, groups, engine, table = named, namespace, action, column, via, at } = options
  const question = { user, groups, engine, table, namespace, action, column, via, at }
  const answer = await api(options).explain.$post({ json: question })
  if (options.detailedExitcode && !answer.allowed) process.exitCode = REFUSED
  if (options.json) return printJson(answer)
  print(answer.sentence)
  if (!answer.enforced) print('The catalog is only observed, so nothing is refused or filtered yet.')
  const rows = [
    ...answer.filters.map((each) => ['filter', filterText(each), each.rule]),
    ...answer.masks.map(({ column, mask, rules }) => ['mask', `${column}: ${mask}`, rules.join(', ')]),
    ...(answer.tags ?? []).map(({ tag, column, tagRule }) => [
      'tag',
      `${column ?? 'the table'}: ${tag}`,
      tagRule ?? '(a label)',
    ]),
  ]
  if (rows.length === 0) return
  print()
  printTable(['Kind', 'Effect', 'Rule'], rows)
}

async function access(named: string | undefined, options: Options): Promise<void> {
  const { table = named, column, subject, groups, at } = options
  const query = { table, column, subject, groups: groups?.join(','), at }
  const report = await readPages(api(options).access.$get, { query })
  if (options.json) return printJson(report)
  printTable(
    [table ? 'Subject' : 'Table', 'Reads', 'Limits', 'Rules'],
    report.items.map((item) => [
      table ? item.subject : item.table,
      wayInText(item),
      limitsText(item) || 'none',
      item.rules.join(', '),
    ]),
    subject ? `${subject} may not read ${table ?? 'anything'}.` : `Nobody may read ${table}.`,
  )
  const caveats = new Set(report.items.flatMap(({ caveat }) => caveat ?? []))
  if (caveats.size > 0) printLines('', ...caveats)
  if (report.restrictions.length === 0 || subject) return
  const heading = 'A reader in several groups gets the restrictions of all of them:'
  printLines('', heading, ...report.restrictions.map(indent))
}

async function renameCheck(from: string, to: string, options: Options): Promise<void> {
  const { user, groups } = options
  const answer = await api(options).renames.check.$post({ json: { from, to, user, groups } })
  if (options.detailedExitcode && !answer.allowed) process.exitCode = REFUSED
  if (options.json) return printJson(answer)
  print(answer.sentence)
  for (const warning of answer.warnings) print(`Warning: ${warning}`)
  for (const { heading, rules } of renameEffects(answer)) printLines('', `${heading}:`, ...rules.map(indent))
}

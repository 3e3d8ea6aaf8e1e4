import { Command } from 'commander'
import type { z } from 'zod'
import type { holdSchema } from '../admin/holds.ts'
import type { Page } from '../admin/paging.ts'
import type { Resolution } from '../holds/recover.ts'
import { RESOLUTIONS } from '../reports/resolutions.ts'
import { type ClientOptions, callApi, readPages, remote, withExamples } from './client.ts'
import { print, printJson, printTable } from './output.ts'

export function holdsCommand(): Command {
  const holds = new Command('holds').description('list and resolve the renames, creates and drops under way')
  remote(holds.command('list', { isDefault: true }).description('list open holds')).action(list)
  remote(holds.command('resolve <id>'))
    .description('look at the catalog once more, then settle or release a hold')
    .action(resolve)
  return withExamples(holds, 'holds', 'holds resolve 0b0c6c1e-5a57-4f0e-9d53-3f0f1f6f2a11')
}

async function list(options: ClientOptions): Promise<void> {
  const page = await readPages<Page<z.output<typeof holdSchema>>>(options, '/holds')
  if (options.json) return printJson(page)
  printTable(
    ['Id', 'State', 'Since', 'Actor', 'Change'],
    page.items.map(({ id, state, since, actor, description }) => [id, state, since, actor, description]),
    'No open holds.',
  )
}

async function resolve(id: string, options: ClientOptions): Promise<void> {
  const answer = await callApi<{ resolution: Resolution }>(
    options,
    'POST',
    `/holds/${encodeURIComponent(id)}/resolve`,
  )
  if (options.json) return printJson(answer)
  print(RESOLUTIONS[answer.resolution])
}

import { type Command, Option } from 'commander'
import type { Page } from '../admin/paging.ts'
import { messageOf, type OffendingRow } from '../errors.ts'
import { outboundFetch } from '../outbound.ts'
import { savedToken } from './device-flow.ts'

export interface ClientOptions {
  readonly url: string
  readonly token?: string
  readonly credential?: string
  readonly json?: boolean
}

/** A refusal by the server, in its own words. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly rows: readonly OffendingRow[] = [],
  ) {
    super(message)
  }
}

/** Ends a command's help with lines to copy. */
export const withExamples = (command: Command, ...examples: string[]): Command =>
  command.addHelpText(
    'after',
    `\nExamples:\n${examples.map((example) => `  holdfast ${example}`).join('\n')}`,
  )

/** The query string of the filters that are set. */
export const queryOf = (filters: Record<string, string | undefined>): URLSearchParams =>
  new URLSearchParams(
    Object.entries(filters).filter((pair): pair is [string, string] => pair[1] !== undefined),
  )

export const urlOption = (): Option =>
  new Option('--url <url>', 'where Holdfast is').env('HOLDFAST_URL').default('http://127.0.0.1:8282')

/** Adds the options of every command that talks to a running Holdfast. */
export function remote(command: Command): Command {
  return command
    .addOption(urlOption())
    .addOption(new Option('--token <token>', 'a bearer token').env('HOLDFAST_TOKEN'))
    .addOption(
      new Option('--credential <id:secret>', 'a client to sign in as, instead of a token').env(
        'HOLDFAST_CREDENTIAL',
      ),
    )
    .option('--json', 'print JSON')
}

/** Calls the admin API. A refusal is thrown with the server's own message. */
export async function callApi<Result>(
  options: ClientOptions,
  method: string,
  path: string,
  body?: unknown,
): Promise<Result> {
  const headers = { authorization: `Bearer ${await tokenFor(options)}`, 'content-type': 'application/json' }
  return (await request(options, `/api/v1${path}`, { method, headers, body: JSON.stringify(body) })) as Result
}

async function tokenFor(options: ClientOptions): Promise<string> {
  if (options.token) return options.token
  if (!options.credential) {
    const saved = await savedToken(options.url)
    if (saved) return saved
    throw new Error(
      `Give --token or --credential, or set HOLDFAST_TOKEN or HOLDFAST_CREDENTIAL, or run holdfast login --url ${options.url}`,
    )
  }
  const granted = await request(options, '/v1/oauth/tokens', {
    method: 'POST',
    headers: { authorization: `Basic ${Buffer.from(options.credential).toString('base64')}` },
    body: new URLSearchParams({ grant_type: 'client_credentials' }),
  })
  return (granted as { access_token: string }).access_token
}

/** Sends only the credentials that `init` has. */
export async function request({ url }: ClientOptions, path: string, init?: RequestInit): Promise<unknown> {
  const response = await outboundFetch(url.replace(/\/+$/, '') + path, init).catch((error) => {
    throw new Error(`Cannot reach Holdfast at ${url}: ${messageOf(error.cause ?? error)}`)
  })
  if (response.status === 204) return undefined
  const answer = (await response.json().catch(() => undefined)) as
    | { error?: { message?: string; rows?: OffendingRow[] }; error_description?: string }
    | undefined
  if (response.ok && answer) return answer
  throw new ApiError(
    answer?.error?.message ??
      answer?.error_description ??
      `${url} answered ${response.status}, and not as Holdfast does.`,
    answer?.error?.rows,
  )
}

/** A paged list as one page, of at most `most` items. */
export async function readPages<List extends Page<unknown>>(
  options: ClientOptions,
  path: string,
  filters: Record<string, string | undefined> = {},
  most = Number.POSITIVE_INFINITY,
): Promise<List> {
  const items: unknown[] = []
  for (let cursor: string | undefined; ; ) {
    const query = queryOf({ ...filters, limit: String(Math.min(1000, most - items.length)), cursor })
    const page = await callApi<List>(options, 'GET', `${path}?${query}`)
    items.push(...page.items)
    if (page.next === null || items.length >= most) return { ...page, items }
    cursor = page.next
  }
}

/** Every item of a paged list. */
export async function listAll<Item>(
  options: ClientOptions,
  path: string,
  filters: Record<string, string | undefined> = {},
): Promise<Item[]> {
  return (await readPages<Page<Item>>(options, path, filters)).items
}

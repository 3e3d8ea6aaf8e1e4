// `holdfast catalog check`: what a catalog supports, before any traffic is switched. It opens no store.
import type { CatalogConfig } from '../../config/catalogs.ts'
import { isSuccess } from '../../iceberg/answer.ts'
import { Metrics } from '../../metrics.ts'
import type { Name } from '../../policy/names.ts'
import { Connection } from '../../upstream/connection.ts'
import { Upstream } from '../../upstream/upstream.ts'
import { featureChecks } from './features.ts'
import { type CheckResult, described, failed, hasFailed, ok, run, type Verdict } from './result.ts'
import { takeSample } from './sample.ts'
import { checkScratchTable } from './scratch-table.ts'
import { checkTables } from './tables.ts'

const BACKOFF_MS = 15_000

/** Only reads, unless it is given a namespace for a scratch table. */
export async function checkCatalog(config: CatalogConfig, scratch?: Name): Promise<CheckResult[]> {
  const connection = new Connection(config, new Metrics())
  try {
    return await runChecks(new Upstream(connection).withBackoff({ budgetMs: BACKOFF_MS }), scratch)
  } finally {
    await connection.close()
  }
}

async function runChecks(upstream: Upstream, scratch: Name | undefined): Promise<CheckResult[]> {
  const results = await run({ 'sign-in': () => checkSignIn(upstream) })
  if (!hasFailed(results)) results.push(...(await run({ namespaces: () => checkRootList(upstream) })))
  if (hasFailed(results)) return results
  const sample = await takeSample(upstream)
  results.push(...(await run(featureChecks(upstream, sample))), ...(await checkTables(upstream, sample)))
  if (!scratch) return results
  // What was tried counts for more than what was declared.
  const tried = await checkScratchTable(upstream, scratch)
  return [...results.filter(({ check }) => !tried.some((other) => other.check === check)), ...tried]
}

async function checkSignIn(upstream: Upstream): Promise<Verdict> {
  const { config, connection } = upstream
  const identities = [
    ['auth', 'main'],
    ['readerAuth', 'reader'],
    ['serviceAuth', 'service'],
  ] as const
  const own = identities.filter(
    ([key, identity]) => !connection.isCallers(identity) && (key === 'auth' || config[key].type !== 'none'),
  )
  for (const [key, identity] of own) {
    const answer = await upstream.fetchConfig({ identity })
    if (isSuccess(answer)) continue
    const hint =
      answer.status === 403
        ? `Give that identity access, or check ${key}.`
        : 'Check warehouse, and url: it ends in /iceberg for Nessie, /catalog for Lakekeeper and /api/catalog for Polaris, which may also want a Polaris-Realm in headers.'
    return failed(`Asked as ${key}, /v1/config answers ${described(answer)}. ${hint}`)
  }
  await upstream.dialect()
  return ok(`The catalog answers ${own.map(([key]) => key).join(' and ')}.`)
}

async function checkRootList(upstream: Upstream): Promise<Verdict> {
  const answer = await upstream.send({ method: 'GET', segments: ['namespaces'], identity: 'service' })
  if (isSuccess(answer)) return ok('Holdfast can list them, as reconciliation must.')
  const { prefix } = await upstream.dialect()
  return failed(
    `Their list answers ${described(answer)} under ${prefix ? `the prefix ${prefix}` : 'no prefix'}. Set prefix to a branch or bucket that exists, and let serviceAuth list it.`,
  )
}

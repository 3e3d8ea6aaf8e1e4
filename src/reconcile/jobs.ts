import type { Context, Job } from '../cluster/context.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { retireRemovedCatalogs } from './removed-catalogs.ts'
import { reconcileIfDue } from './runs.ts'

const CATALOG_CHECK_MS = 60_000

export function identityJobs({ config, upstreams }: Context): Job[] {
  const { every } = config.reconcile
  return [
    { name: 'removed catalogs', everyMs: CATALOG_CHECK_MS, run: retireRemovedCatalogs },
    ...(every > 0 ? upstreams.map((upstream) => reconciliation(upstream, every)) : []),
  ]
}

function reconciliation(upstream: Upstream, everyMs: number): Job {
  // The run at start is made however recent the last one was. Later ones are shared among the replicas.
  let restMs = 0
  return {
    name: `reconcile ${upstream.config.name}`,
    everyMs,
    async run(context) {
      await reconcileIfDue(context, upstream, restMs)
      restMs = everyMs
    },
  }
}

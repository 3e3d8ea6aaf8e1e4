import { expect } from 'vitest'
import { runCompatibilityKit } from '../../peers/compatibility-kit.ts'
import { startLab } from './lab.ts'

const named = (results, wanted) =>
  [...results].filter(([, { outcome }]) => outcome === wanted).map(([name]) => name)

/**
 * Runs Iceberg's compatibility kit directly and through Holdfast, and expects no test to be lost on the way.
 * - `start` starts a catalog. The kit uses fixed namespaces and wipes them, so each run has one to itself.
 * - `client` gives the kit's properties for that catalog, the same on both routes.
 * - `settings` are Holdfast's for the catalog.
 * - `passesDirectly` is how many tests must pass directly, since a kit that cannot run loses none.
 */
export async function expectKitToPassThroughHoldfast({
  title,
  start,
  kit,
  passesDirectly,
  client = (_catalog) => ({}),
  settings = {},
}) {
  async function onFreshCatalog(route, connect) {
    const catalog = await start()
    try {
      const results = await runCompatibilityKit({ ...client(catalog), ...(await connect(catalog)) }, kit)
      const counts = ['passed', 'failed', 'skipped'].map((each) => `${each} ${named(results, each).length}`)
      console.log(`Compatibility kit ${kit.release} on ${title}, ${route}: ${counts.join(', ')}`)
      return results
    } finally {
      await catalog.stop()
    }
  }

  const direct = await onFreshCatalog('direct', ({ url }) => ({ uri: url }))
  const proxied = await onFreshCatalog('proxied', async ({ url }) => {
    const lab = await startLab({ catalog: { url, ...settings } })
    await lab.rule({ allow: ['all', 'register'], namespace: 'lake', to: 'user:etl' })
    return { uri: lab.url, warehouse: 'lake', credential: 'etl:etl-secret' }
  })

  expect(named(direct, 'passed').length).toBeGreaterThanOrEqual(passesDirectly)
  const lost = named(direct, 'passed').filter((name) => proxied.get(name)?.outcome !== 'passed')
  expect(lost.map((name) => `${name}: ${proxied.get(name)?.detail}`)).toEqual([])
}

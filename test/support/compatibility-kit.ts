import { expect, onTestFinished } from 'vitest'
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
  async function freshCatalog() {
    const catalog = await start()
    onTestFinished(() => catalog.stop(), 60_000)
    return catalog
  }

  async function runKit(route, properties) {
    const results = await runCompatibilityKit(properties, kit)
    const counts = ['passed', 'failed', 'skipped'].map((each) => `${each} ${named(results, each).length}`)
    console.log(`Compatibility kit ${kit.release} on ${title}, ${route}: ${counts.join(', ')}`)
    return results
  }

  const [bare, fronted] = [await freshCatalog(), await freshCatalog()]
  const lab = await startLab({ catalog: { url: fronted.url, ...settings } })
  await lab.rule({ allow: ['all', 'register'], namespace: 'lake', to: 'user:etl' })
  const [direct, proxied] = await Promise.all([
    runKit('direct', { ...client(bare), uri: bare.url }),
    runKit('proxied', { ...client(fronted), uri: lab.url, warehouse: 'lake', credential: 'etl:etl-secret' }),
  ])

  const onlyProxied = named(proxied, 'passed').filter((name) => direct.get(name)?.outcome !== 'passed')
  const why = onlyProxied.slice(0, 5).map((name) => `${name}: ${direct.get(name)?.detail.slice(0, 400)}`)
  expect(named(direct, 'passed').length, why.join('\n')).toBeGreaterThanOrEqual(passesDirectly)
  const lost = named(direct, 'passed').filter((name) => proxied.get(name)?.outcome !== 'passed')
  expect(lost.map((name) => `${name}: ${proxied.get(name)?.detail}`)).toEqual([])
}

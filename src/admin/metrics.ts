import { setTimeout as sleep } from 'node:timers/promises'
import { Hono } from 'hono'
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client'
import type { Context } from '../cluster/context.ts'
import { GAUGES, type Reading, readMemory, readStore } from './gauges.ts'

// Well inside Prometheus's own ten seconds, so that a silent store does not hide the other figures.
const STORE_TIMEOUT_MS = 5000

/** Node's own figures belong to the process. Their collectors cannot be stopped, so they start on demand. */
let processRegistry: Registry | undefined

export function metricsRoutes(context: Context): Hono {
  // The route needs no token, so scrapes that overlap share one reading of the store.
  let reading: Promise<Reading[] | undefined> | undefined
  const readStoreOnce = () => {
    reading ??= readStore(context)
      .catch((err) => void context.log.warn({ err }, 'could not read the store for a scrape'))
      .finally(() => (reading = undefined))
    return Promise.race([reading, sleep(STORE_TIMEOUT_MS, undefined, { ref: false })])
  }

  return new Hono().get('/metrics', async ({ text }) => {
    if (!processRegistry) {
      processRegistry = new Registry()
      collectDefaultMetrics({ register: processRegistry })
    }
    const stored = await readStoreOnce()
    const gauges = registryOf([...readMemory(context), ['store_up', stored !== undefined], ...(stored ?? [])])
    const all = Registry.merge([context.metrics.registry, gauges, processRegistry])
    return text(await all.metrics(), 200, { 'content-type': all.contentType })
  })
}

function registryOf(readings: readonly Reading[]): Registry {
  const registry = new Registry()
  for (const [key, value, labels = {}] of readings) {
    const name = `holdfast_${key}`
    const gauge =
      (registry.getSingleMetric(name) as Gauge | undefined) ??
      new Gauge({ name, help: GAUGES[key], labelNames: Object.keys(labels), registers: [registry] })
    gauge.set(labels, Number(value))
  }
  return registry
}

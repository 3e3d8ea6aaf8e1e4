// What the engines' configuration files have in common.
import type { OpaEngine, RangerEngine } from '../../config/engines.ts'

/** Contents by path, from the engine's home folder. */
export type ConfigFiles = Record<string, string>

/** `name` is the engine's, `warehouse` is Holdfast's. */
export type Catalog = { readonly name: string; readonly warehouse: string }

export interface EngineSetup {
  readonly engine: RangerEngine | OpaEngine
  /** Where the engine reaches Holdfast, without a slash at the end. */
  readonly url: string
  readonly catalogs: readonly Catalog[]
  /** The feed's secret. Without it, the files read `SECRET_VARIABLE`. */
  readonly secret: string | undefined
  /** What the engine gets its own token with. Without it, the files read `CREDENTIAL_VARIABLE`. */
  readonly credential: { readonly id: string; readonly secret: string } | undefined
}

export const SECRET_VARIABLE = 'HOLDFAST_FEED_SECRET'
/** `ID:SECRET` */
export const CREDENTIAL_VARIABLE = 'HOLDFAST_ENGINE_CREDENTIAL'

// A plugin polls again this soon after an answer. Holdfast holds each poll, so this is not the rate.
const POLL_INTERVAL_MS = 100
const READ_TIMEOUT_MARGIN_MS = 10_000

/** A Java properties file, in ASCII, since readers differ on the encoding. */
export function properties(entries: Readonly<Record<string, string>>): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  return Object.entries(entries)
    .map(([key, value]) => `${key}=${value.replace(/^ |[^ -~]|\\/g, escaped)}\n`)
    .join('')
}

export function hadoopXml(entries: Readonly<Record<string, string>>): string {
  const text = (value: string) => value.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)
  const lines = Object.entries(entries).map(
    ([name, value]) => `  <property><name>${text(name)}</name><value>${text(value)}</value></property>\n`,
  )
  return `<?xml version="1.0" encoding="UTF-8"?>\n<configuration>\n${lines.join('')}</configuration>\n`
}

/** For `ranger-TYPE-security.xml`. It names no cache folder: a cache would let a restart enforce old rules. */
export function rangerPluginSettings(
  type: 'trino' | 'spark' | 'starrocks',
  { engine, url, secret }: EngineSetup,
): Record<string, string> {
  const pollHold = engine.kind === 'ranger' ? engine.pollHold : 0
  const settings = {
    'service.name': engine.name,
    'policy.rest.url': url,
    'policy.rest.client.username': engine.name,
    'policy.rest.client.password': secret ?? `\${env.${SECRET_VARIABLE}}`,
    'policy.rest.client.read.timeoutMs': String(pollHold + READ_TIMEOUT_MARGIN_MS),
    'policy.pollIntervalMs': String(POLL_INTERVAL_MS),
  }
  return Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [`ranger.plugin.${type}.${key}`, value]),
  )
}

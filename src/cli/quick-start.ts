// `serve --upstream URL`: a working configuration from one option.
import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { hashSecret } from '../auth/secrets.ts'
import { type Config, configSchema } from '../config/config.ts'
import { checkShape } from '../iceberg/request-body.ts'
import type { Texts } from './command.ts'

export type QuickStartOptions = Texts<'upstream' | 'warehouse' | 'port' | 'dataDir'>

/** Present in a data folder for as long as only quick starts have served its store. */
const markerIn = (dataDir: string) => join(dataDir, 'quick-start')

export function quickStart(options: QuickStartOptions): { config: Config; greet(url: string): void } {
  const { upstream, warehouse, port, dataDir = '.holdfast' } = options
  // Only the hash is kept, which is why the secret can be shown just once.
  const hashFile = join(dataDir, 'admin-secret.sha256')
  const secret = existsSync(hashFile) ? undefined : randomBytes(18).toString('hex')
  const hash = secret ? hashSecret(secret) : readFileSync(hashFile, 'utf8').trim()
  const settings = {
    listen: { port },
    dataDir,
    catalogs: [{ name: 'lake', url: upstream, warehouse }],
    auth: { clients: [{ id: 'admin', secret: hash }] },
    access: { admin: ['user:admin'] },
  }
  const config = checkShape(configSchema, settings, 'command line')
  claimFolder(dataDir)
  return {
    config,
    greet(url) {
      console.log(`\nHoldfast is serving catalog "lake" at ${url}\n`)
      if (!secret)
        return console.log(
          `The admin credential was printed at the first start. For a new one, delete ${hashFile}.\n`,
        )
      writeFileSync(hashFile, hash, { mode: 0o600 })
      console.log(`Admin credential, shown only now: admin:${secret}

Nothing is allowed until a rule allows it. To let this credential use the whole catalog:

  echo 'rules: [{id: admin, allow: all, namespace: lake, to: "user:admin"}]' > policy.yaml
  holdfast policy apply policy.yaml --url ${url} --credential admin:SECRET
`)
    },
  }
}

/** The marker is written before the store, so a first start that crashes can be run again. */
function claimFolder(dataDir: string): void {
  if (existsSync(markerIn(dataDir))) return
  if (existsSync(join(dataDir, 'store'))) {
    throw new Error(
      `${dataDir} holds a store that does not belong to --upstream. Serving it with one catalog would delete the allows of its other catalogs, and its mirrors. Use --config FILE, or another --data-dir.`,
    )
  }
  mkdirSync(dataDir, { recursive: true, mode: 0o700 })
  writeFileSync(markerIn(dataDir), '')
}

/** Once a configuration file has served the embedded store, it may hold more than a quick start knows of. */
export function endQuickStart({ database, dataDir }: Config): void {
  if (!database) rmSync(markerIn(dataDir), { force: true })
}

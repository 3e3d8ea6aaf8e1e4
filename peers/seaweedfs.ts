import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { condaBin } from './install.ts'
import { Child, freePorts, scratchFolder } from './process.ts'

const FIRST_BUCKET = 'warehouse'
const CREDENTIALS = { accessKeyId: 'holdfast-test', secretAccessKey: 'holdfast-test-secret' }

// The store refuses keys that it does not know. Once it knows any, the catalog needs `anonymous` to stay open.
const IDENTITIES = [
  {
    name: 'client',
    credentials: [{ accessKey: CREDENTIALS.accessKeyId, secretKey: CREDENTIALS.secretAccessKey }],
  },
  { name: 'anonymous' },
].map((identity) => ({ ...identity, actions: ['Admin'] }))

// Left alone, each gRPC port is its HTTP port plus 10000, which may be taken or out of range.
const PORT_OPTIONS = [
  'master.port',
  'master.port.grpc',
  'volume.port',
  'volume.port.grpc',
  'filer.port',
  'filer.port.grpc',
  's3.port',
  's3.port.grpc',
  's3.port.iceberg',
] as const

export interface Seaweedfs {
  /** The base of its Iceberg REST API. Without a prefix, that serves the table bucket `warehouse`. */
  readonly url: string
  /** Its own object store. The catalog tells clients nothing of it, so they are given this. */
  readonly s3: {
    readonly url: string
    readonly credentials: { readonly accessKeyId: string; readonly secretAccessKey: string }
  }
  /** Makes another table bucket, which is reached with its name as the prefix. */
  createBucket(name: string): Promise<void>
  stop(): Promise<void>
}

/** SeaweedFS with its Iceberg catalog, on loopback. A request with no keys may do everything. */
export async function startSeaweedfs(): Promise<Seaweedfs> {
  const weed = join(await condaBin('seaweedfs', ['seaweedfs=4.18']), 'weed')
  const folder = scratchFolder('seaweedfs')
  const ports = await freePorts(...PORT_OPTIONS)
  const options = {
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 64,
    'volume.max': 100,
    'filer.localSocket': join(folder, 'filer.sock'),
    s3: true,
    's3.config': join(folder, 'identities.json'),
    's3.localSocket': join(folder, 's3.sock'),
    ...ports,
  }
  writeFileSync(options['s3.config'], JSON.stringify({ identities: IDENTITIES }))
  const isolated = { cwd: folder, env: { HOME: folder } }
  const flags = Object.entries(options).map(([name, value]) => `-${name}=${value}`)
  const child = new Child(weed, ['server', ...flags], isolated)
  const stop = async () => {
    await child.stop('SIGKILL')
    // No option moves these sockets into its folder.
    for (const server of ['master', 'volume', 'filer', 's3'] as const)
      rmSync(`/tmp/seaweedfs-${server}-grpc-${ports[`${server}.port.grpc`]}.sock`, { force: true })
    rmSync(folder, { recursive: true, force: true })
  }

  const address = (server: 'master' | 'filer') =>
    `-${server}=127.0.0.1:${ports[`${server}.port`]}.${ports[`${server}.port.grpc`]}`
  async function createBucket(name: string): Promise<void> {
    const shell = new Child(weed, ['shell', address('master'), address('filer')], isolated)
    shell.process.stdin?.end(`s3tables.bucket -create -name ${name} -account admin\n`)
    await shell.exited
    // The shell exits with 0 after a command that failed.
    if (!shell.output.includes(`bucket/${name}`))
      throw new Error(`SeaweedFS made no table bucket ${name}:\n${shell.output.slice(-4000)}`)
    await keepEmptyFolders(`http://127.0.0.1:${ports['filer.port']}/buckets/${name}`)
  }

  const url = `http://127.0.0.1:${ports['s3.port.iceberg']}`
  try {
    await child.waitFor(/Iceberg REST Catalog/)
    await untilAnswering(`${url}/v1/config`)
    await createBucket(FIRST_BUCKET)
  } catch (error) {
    await stop()
    throw error
  }
  return {
    url,
    s3: { url: `http://127.0.0.1:${ports['s3.port']}`, credentials: CREDENTIALS },
    createBucket,
    stop,
  }
}

/** Every few seconds SeaweedFS deletes folders that it finds empty, even one that is a new namespace or table. */
async function keepEmptyFolders(bucketUrl: string): Promise<void> {
  const headers = { 'Seaweed-X-Amz-Allow-Empty-Folders': 'true' }
  const { ok, status } = await fetch(`${bucketUrl}?tagging`, { method: 'PUT', headers })
  if (!ok) throw new Error(`SeaweedFS answered ${status} when told to keep empty folders.`)
}

async function untilAnswering(url: string): Promise<void> {
  for (let attempt = 0; attempt < 300; attempt++, await sleep(100)) {
    const response = await fetch(url).catch(() => undefined)
    if (response?.ok) return
  }
  throw new Error('SeaweedFS said that it had started its catalog, but never answered.')
}

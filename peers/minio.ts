import { mkdirSync, rmSync } from 'node:fs'
import { devNull } from 'node:os'
import { join } from 'node:path'
import { condaBin } from './install.ts'
import { Child, freePort, scratchFolder } from './process.ts'

export const REGION = 'us-east-1'

/** Keeps AWS's libraries from looking for credentials or a region anywhere but in what they are given. */
export const NO_CLOUD = { AWS_EC2_METADATA_DISABLED: 'true', AWS_REGION: REGION }

/** An environment in which AWS's libraries find no credentials: neither in variables, nor in the user's files. */
export const withoutStorageKeys = (env: NodeJS.ProcessEnv): NodeJS.ProcessEnv => ({
  ...Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith('AWS_'))),
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  ...NO_CLOUD,
})

export interface Minio {
  readonly url: string
  readonly credentials: { readonly accessKeyId: string; readonly secretAccessKey: string }
  stop(): Promise<void>
}

/** An S3 store on loopback that checks signatures and issues scoped session credentials. It calls nobody. */
export async function startMinio(buckets: readonly string[] = []): Promise<Minio> {
  const bin = await condaBin('minio', ['minio-server=2025.01.20.14.49.07'])
  const folder = scratchFolder('minio')
  // MinIO takes each folder of its drive for a bucket.
  for (const bucket of buckets) mkdirSync(join(folder, 'data', bucket), { recursive: true })
  const address = `127.0.0.1:${await freePort()}`
  const credentials = { accessKeyId: 'holdfast-test', secretAccessKey: 'holdfast-test-secret' }
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: credentials.accessKeyId,
    MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
    MINIO_UPDATE: 'off',
    MINIO_CALLHOME_ENABLE: 'off',
    MINIO_BROWSER: 'off',
    // Lets it use a folder on the root disk.
    MINIO_CI_CD: 'on',
  }
  const child = new Child(join(bin, 'minio'), ['server', '--address', address, join(folder, 'data')], { env })
  await child.waitFor(/API: http/)
  return {
    url: `http://${address}`,
    credentials,
    stop: () => child.stop('SIGKILL').then(() => rmSync(folder, { recursive: true, force: true })),
  }
}

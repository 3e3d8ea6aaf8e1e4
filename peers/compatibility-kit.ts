import { readFileSync, rmSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { java, SHORT_LIVED } from './jdk.ts'
import { mavenClassPath, mavenFile } from './maven.ts'
import { NO_CLOUD } from './minio.ts'
import { Child, scratchFolder } from './process.ts'
import { awsBundle, type IcebergRelease, icebergClassPath } from './reference-catalog.ts'

export type Outcome = 'passed' | 'failed' | 'skipped'

export interface KitResult {
  readonly outcome: Outcome
  readonly detail: string
}

export interface KitOptions {
  readonly release: IcebergRelease
  /** Whether the catalog keeps its files in S3, which the client needs AWS's libraries for. */
  readonly isOnS3?: boolean
}

/** Runs Iceberg's REST compatibility kit against a catalog. `client` holds its client properties, `uri` among them. */
export async function runCompatibilityKit(
  client: Record<string, string>,
  { release, isOnS3 = false }: KitOptions,
): Promise<Map<string, KitResult>> {
  const classPath = [
    await mavenFile('org.junit.platform:junit-platform-console-standalone:1.14.4'),
    await mavenFile(`org.apache.iceberg:iceberg-open-api:${release}:jar:tests`),
    await mavenFile(`org.apache.iceberg:iceberg-api:${release}:jar:tests`),
    await mavenClassPath('assertions', [
      'org.assertj:assertj-core:3.27.7',
      'org.awaitility:awaitility:4.3.0',
    ]),
    await icebergClassPath(release),
    ...(isOnS3 ? [await awsBundle(release)] : []),
  ]
  const folder = scratchFolder('kit')
  const properties = {
    ...client,
    'rck.local': 'false',
    'rck.requires-namespace-create': 'true',
    'org.slf4j.simpleLogger.defaultLogLevel': 'off',
  }
  const kit = new Child(
    await java(),
    [
      ...SHORT_LIVED,
      ...[`-Djava.io.tmpdir=${folder}`, '-cp', classPath.join(delimiter)],
      ...Object.entries(properties).map(([key, value]) => `-D${key}=${value}`),
      ...[
        'org.junit.platform.console.ConsoleLauncher',
        'execute',
        '--details=summary',
        `--reports-dir=${folder}`,
      ],
      '--select-class=org.apache.iceberg.rest.RESTCompatibilityKitSuite',
    ],
    { cwd: folder, env: NO_CLOUD },
  )
  await kit.exited
  try {
    return readReport(readFileSync(join(folder, 'TEST-junit-platform-suite.xml'), 'utf8'))
  } catch (cause) {
    throw new Error(`The compatibility kit wrote no report:\n${kit.output.slice(-4000)}`, { cause })
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}

function readReport(xml: string): Map<string, KitResult> {
  const cases = xml.matchAll(/<testcase name="([^"]*)" classname="[^"]*?(\w+)"[^>]*>(.*?)<\/testcase>/gs)
  return new Map(
    [...cases].map(([, name, suite, body = '']) => {
      const outcome = /<(failure|error)/.test(body)
        ? 'failed'
        : body.includes('<skipped')
          ? 'skipped'
          : 'passed'
      return [`${suite}.${name}`, { outcome, detail: outcome === 'failed' ? body.slice(0, 1500) : '' }]
    }),
  )
}

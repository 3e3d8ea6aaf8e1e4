import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { SHORT_LIVED, withJava } from './jdk.ts'
import { compileJava, mavenFile } from './maven.ts'
import { withoutStorageKeys } from './minio.ts'
import { Child, run, scratchFolder } from './process.ts'
import { pythonBin } from './python.ts'
import { ICEBERG_VERSION } from './reference-catalog.ts'

// Iceberg 1.10 reads a table's manifests itself. 1.12 lets the catalog plan a scan, if the catalog asks for that.
const RELEASES = {
  '3.5': { pyspark: '3.5.7', scala: '2.12', iceberg: ICEBERG_VERSION },
  '4.1': { pyspark: '4.1.4', scala: '2.13', iceberg: '1.12.0' },
}
const KYUUBI = 'org.apache.kyuubi:kyuubi-spark-authz-shaded_2.12:1.12.0'

const SMALL_AND_LOCAL = {
  'spark.master': 'local[2]',
  'spark.driver.host': '127.0.0.1',
  'spark.driver.bindAddress': '127.0.0.1',
  'spark.driver.memory': '2g',
  'spark.driver.extraJavaOptions': [...SHORT_LIVED, '-XX:ReservedCodeCacheSize=256m'].join(' '),
  'spark.ui.enabled': 'false',
  'spark.log.level': 'ERROR',
  'spark.sql.shuffle.partitions': '1',
  'spark.sql.session.timeZone': 'UTC',
  'spark.sql.datetime.java8API.enabled': 'true',
}

export interface SparkOptions {
  readonly release?: keyof typeof RELEASES
  /** Contents by path from Spark's home, as `holdfast engines config` gives them. */
  readonly files?: Readonly<Record<string, string>>
  /** Settings on top of `conf/spark-defaults.conf`. */
  readonly settings?: Readonly<Record<string, string>>
  /** Whether to add Kyuubi's extension: the jar at `HOLDFAST_KYUUBI_JAR`, or else the released one. */
  readonly withKyuubi?: boolean
  /** Whether to add Iceberg's bundle of AWS libraries, which it needs for `s3://` locations. */
  readonly withS3?: boolean
  /** Spark inherits no AWS settings, so it has no storage keys but those given here. */
  readonly env?: Readonly<Record<string, string>>
}

export interface SparkUser {
  readonly user: string
  /** A user keeps the groups of their first statement. */
  readonly groups?: readonly string[]
}

export type SparkRows = (string | null)[][]

/** The settings for an Iceberg REST catalog, for Spark as a plain client. */
export function restCatalog(name: string, options: Readonly<Record<string, string>>): Record<string, string> {
  const prefix = `spark.sql.catalog.${name}`
  return {
    'spark.sql.extensions': 'org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
    [prefix]: 'org.apache.iceberg.spark.SparkCatalog',
    ...Object.fromEntries(
      Object.entries({ type: 'rest', ...options }).map(([key, value]) => [`${prefix}.${key}`, value]),
    ),
  }
}

export async function installSpark({ release = '3.5', withKyuubi, withS3 }: SparkOptions) {
  const { pyspark, scala, iceberg } = RELEASES[release]
  const python = join(await pythonBin('pyspark', [`pyspark==${pyspark}`]), 'python')
  const findHome = "from importlib.util import find_spec; print(find_spec('pyspark').origin)"
  const home = dirname((await run(python, ['-c', findHome])).trim())
  const classPath = [
    await compileJava('SparkDriver.java', join(home, 'jars', '*')),
    await mavenFile(`org.apache.iceberg:iceberg-spark-runtime-${release}_${scala}:${iceberg}`),
    ...(withS3 ? [await mavenFile(`org.apache.iceberg:iceberg-aws-bundle:${iceberg}`)] : []),
    ...(withKyuubi ? [process.env.HOLDFAST_KYUUBI_JAR ?? (await mavenFile(KYUUBI))] : []),
  ]
  return { home, classPath }
}

/** Stock Spark with Iceberg's runtime, on loopback: one driver that runs SQL until it is stopped. */
export class Spark {
  private readonly waiting = new Map<number, (answer: { rows?: SparkRows; error?: string }) => void>()
  private lastId = 0

  private constructor(
    readonly child: Child,
    private readonly folder: string,
  ) {
    createInterface({ input: child.process.stdout as Readable }).on('line', (line) => {
      if (!line.startsWith('ANSWER ')) return
      const answer = JSON.parse(line.slice('ANSWER '.length))
      this.waiting.get(answer.id)?.(answer)
    })
    // Writing to a driver that has gone is reported by `sql`.
    child.process.stdin?.on('error', () => {})
  }

  static async start(options: SparkOptions = {}): Promise<Spark> {
    const { files = {}, settings = {} } = options
    const { home, classPath } = await installSpark(options)
    const folder = scratchFolder('spark')
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true })
      writeFileSync(join(folder, path), text)
    }
    const all = { ...SMALL_AND_LOCAL, 'spark.local.dir': folder, ...settings }
    const env = {
      ...withoutStorageKeys(await withJava()),
      SPARK_HOME: home,
      SPARK_CONF_DIR: join(folder, 'conf'),
      SPARK_LOCAL_IP: '127.0.0.1',
      ...options.env,
    }
    const child = new Child(
      join(home, 'bin', 'spark-submit'),
      [
        ...Object.entries(all).flatMap(([key, value]) => ['--conf', `${key}=${value}`]),
        ...['--driver-class-path', classPath.join(delimiter), '--class', 'SparkDriver', 'spark-internal'],
      ],
      { cwd: folder, env },
    )
    const spark = new Spark(child, folder)
    await child.waitFor(/Spark is ready\./)
    return spark
  }

  /** Values are text or null, and bytes are hex. Statements may run at the same time. */
  async sql(sql: string, { user, groups = [] }: SparkUser = { user: 'spark' }): Promise<SparkRows> {
    const id = ++this.lastId
    const answered = new Promise<{ rows?: SparkRows; error?: string }>((resolve) => {
      this.waiting.set(id, resolve)
      void this.child.exited.then(() =>
        resolve({ error: `Spark exited:\n${this.child.output.slice(-4000)}` }),
      )
    })
    this.child.process.stdin?.write(`${JSON.stringify({ id, sql, user, groups })}\n`)
    const { rows, error } = await answered
    this.waiting.delete(id)
    if (!rows) throw new Error(error)
    return rows
  }

  async stop(): Promise<void> {
    await this.child.stop('SIGKILL')
    rmSync(this.folder, { recursive: true, force: true })
  }
}

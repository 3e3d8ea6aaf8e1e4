// Stock clients that take steps such as `etl append ns.t`, and return how each went. Their environment has no
// storage keys and no home folder, so they reach a store only with what the catalog gives them.
import { delimiter, join } from 'node:path'
import { java, SHORT_LIVED } from '../../peers/jdk.ts'
import { compileJava, mavenClassPath } from '../../peers/maven.ts'
import { NO_CLOUD } from '../../peers/minio.ts'
import { run } from '../../peers/process.ts'
import { pyicebergPython } from '../../peers/python.ts'
import { awsBundle, icebergClassPath } from '../../peers/reference-catalog.ts'

const JAVA_RELEASE = '1.11.0'
const NO_HOME = '/nonexistent'

export async function pyiceberg(properties, steps) {
  const script = join(import.meta.dirname, '../clients/python/take_steps.py')
  // PyArrow's file system cannot have its requests signed remotely, and Nessie does not name the signer.
  const isSigning = properties['header.X-Iceberg-Access-Delegation'] === 'remote-signing'
  const io = isSigning && { 'py-io-impl': 'pyiceberg.io.fsspec.FsspecFileIO', 's3.signer': 'S3V4RestSigner' }
  // Each PyIceberg thread takes the signer off their shared S3 client for a moment, so one thread is used.
  return takeSteps([await pyicebergPython(), script], { ...properties, ...io }, steps, {
    PYICEBERG_MAX_WORKERS: '1',
  })
}

export async function javaClient(properties, steps) {
  const formats = ['data', 'parquet', 'orc'].map(
    (name) => `org.apache.iceberg:iceberg-${name}:${JAVA_RELEASE}`,
  )
  const libraries = [
    await icebergClassPath(JAVA_RELEASE),
    await mavenClassPath('iceberg-formats', formats),
    await awsBundle(JAVA_RELEASE),
  ].join(delimiter)
  const classPath = [await compileJava('TakeSteps.java', libraries), libraries].join(delimiter)
  const options = [...SHORT_LIVED, `-Duser.home=${NO_HOME}`, '-cp', classPath]
  return takeSteps([await java(), ...options, 'TakeSteps'], properties, steps)
}

async function takeSteps([command, ...args]: string[], properties, steps, env = {}) {
  const settings = Object.entries(properties).map((pair) => pair.join('='))
  const output = await run(command, [...args, steps.join(','), ...settings], {
    env: { HOME: NO_HOME, ...NO_CLOUD, ...env },
  })
  return { outcomes: output.match(/(?<=^STEP ).*/gm), output }
}

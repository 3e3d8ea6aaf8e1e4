import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { cached } from './cache.ts'
import { ensureProgram } from './install.ts'
import { javaHome, SHORT_LIVED, withJava } from './jdk.ts'
import { run } from './process.ts'

const DEPENDENCY_PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1'

async function maven(args: readonly string[]): Promise<string> {
  const env = { ...(await withJava()), MAVEN_OPTS: [...SHORT_LIVED, process.env.MAVEN_OPTS].join(' ') }
  const mvn = await ensureProgram({ name: 'mvn', title: 'Apache Maven', conda: ['maven=3.9', 'openjdk=17'] })
  return run(mvn, ['--batch-mode', '--quiet', ...args], { env })
}

/** One file from Maven Central, without its dependencies: `group:artifact:version[:type[:classifier]]`. */
export async function mavenFile(artifact: string): Promise<string> {
  const folder = await cached(artifact.split(':')[1] ?? 'artifact', artifact, (into) =>
    maven([`${DEPENDENCY_PLUGIN}:copy`, `-Dartifact=${artifact}`, `-DoutputDirectory=${into}`]),
  )
  return join(folder, readdirSync(folder).find((name) => !name.startsWith('.')) ?? '')
}

/** A class path entry for `group:artifact:version[:classifier]` libraries and all that they need. */
export async function mavenClassPath(name: string, artifacts: readonly string[]): Promise<string> {
  const dependencies = artifacts.map((artifact) => {
    const [group, id, version, classifier = ''] = artifact.split(':')
    return `<dependency><groupId>${group}</groupId><artifactId>${id}</artifactId><version>${version}</version>
      <classifier>${classifier}</classifier></dependency>`
  })
  const pom = `<project><modelVersion>4.0.0</modelVersion><groupId>peers</groupId><artifactId>${name}</artifactId>
    <version>1</version><dependencies>${dependencies.join('')}</dependencies></project>`
  const folder = await cached(name, artifacts, async (into) => {
    writeFileSync(join(into, 'pom.xml'), pom)
    await maven([
      '--file',
      join(into, 'pom.xml'),
      `${DEPENDENCY_PLUGIN}:copy-dependencies`,
      `-DoutputDirectory=${into}`,
    ])
  })
  return join(folder, '*')
}

/** Compiles one of the launchers in `peers/java`, and returns its class path entry. */
export function compileJava(file: string, classPath: string): Promise<string> {
  const source = fileURLToPath(new URL(`java/${file}`, import.meta.url))
  return cached(basename(file, '.java'), [readFileSync(source, 'utf8'), classPath], async (into) =>
    run(join(await javaHome(), 'bin', 'javac'), ['-proc:none', '-cp', classPath, '-d', into, source]),
  )
}

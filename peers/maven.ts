import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { cached } from './cache.ts'
import { requireProgram, run } from './process.ts'

const DEPENDENCY_PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1'

export const java = (): string => requireProgram('java', 'Java 17 or newer (a JDK)')

const maven = (args: readonly string[]) =>
  run(requireProgram('mvn', 'Apache Maven'), ['--batch-mode', '--quiet', ...args])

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
  const javac = requireProgram('javac', 'Java 17 or newer (a JDK)')
  return cached(basename(file, '.java'), [readFileSync(source, 'utf8'), classPath], (into) =>
    run(javac, ['-proc:none', '-cp', classPath, '-d', into, source]),
  )
}

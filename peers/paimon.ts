// Paimon's released clients. They cannot read Iceberg tables, but they define the wire format of `/auth`.
import { delimiter, join } from 'node:path'
import { java, SHORT_LIVED } from './jdk.ts'
import { compileJava, mavenFile } from './maven.ts'
import { pythonBin } from './python.ts'

export const PAIMON_VERSION = '2.1.0'

export const paimonPython = async (): Promise<string> =>
  join(await pythonBin('pypaimon', [`pypaimon==${PAIMON_VERSION}`]), 'python')

/** The command line of `PaimonRead.java`. */
export async function paimonJava(): Promise<string[]> {
  const jars = [
    await mavenFile(`org.apache.paimon:paimon-bundle:${PAIMON_VERSION}:jar`),
    await mavenFile('org.slf4j:slf4j-api:1.7.36:jar'),
  ].join(delimiter)
  const classPath = [await compileJava('PaimonRead.java', jars), jars].join(delimiter)
  return [await java(), ...SHORT_LIVED, '-cp', classPath, 'PaimonRead']
}

import { join } from 'node:path'
import { cached } from './cache.ts'
import { findProgram, requireProgram, run } from './process.ts'

export interface Program {
  readonly name: string
  /** What to call it when asking someone to install it. */
  readonly title?: string
  /** The conda-forge packages that provide it. */
  readonly conda: readonly string[]
  /** Where a system package puts it, if that is not on the PATH. */
  readonly folders?: readonly string[]
  /** Arguments that make a copy fail if it is too old or incomplete. */
  readonly check?: readonly string[]
  readonly cache?: string
}

/** The `bin` folder of conda-forge packages, installed into the cache. */
export async function condaBin(name: string, packages: readonly string[], cache?: string): Promise<string> {
  const install = (into: string) =>
    run(requireProgram('micromamba', `To install ${name}, micromamba`), [
      ...['create', '--yes', '--quiet', '--prefix', join(into, 'env')],
      ...['--override-channels', '--channel', 'conda-forge', ...packages],
    ])
  return join(await cached(name, packages, install, cache), 'env', 'bin')
}

/** The machine's own copy of a program if that will do, and otherwise conda-forge's. */
/** For what conda-forge lacks. Only root can do this, so `npm test` needs none of it. */
export async function installFromDebian(name: string, otherwise: string): Promise<void> {
  if (process.getuid?.() !== 0 || !findProgram('apt-get')) throw new Error(otherwise)
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' }
  await run('apt-get', ['update', '-qq'], { env })
  await run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', name], { env })
}

export async function ensureProgram(program: Program): Promise<string> {
  const { name, title = name, conda, folders, check, cache } = program
  const own = findProgram(name, folders)
  if (own && (!check || (await succeeds(own, check)))) return own
  if (!findProgram('micromamba'))
    throw new Error(
      `${title} is needed. Install it, or put micromamba on the PATH to have it installed into the cache.`,
    )
  return join(await condaBin(name, conda, cache), name)
}

const succeeds = (command: string, args: readonly string[]) =>
  run(command, args).then(
    () => true,
    () => false,
  )

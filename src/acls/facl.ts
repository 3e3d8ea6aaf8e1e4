// getfacl and setfacl, on open files. They inherit the descriptors, so no file's name reaches a command line.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import type { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import type { Acl } from './permissions.ts'
import { isMissing, type Opened } from './posix-walk.ts'

const FIRST_FD = 3
const TIMEOUT_MS = 300_000

export async function getAcls(paths: readonly Opened[]): Promise<Map<Opened, Acl>> {
  const options = ['--numeric', '--no-effective', '--absolute-names']
  const { output, failures } = await run('getfacl', options, paths)
  if (failures.size > 0) throw new Error(`getfacl failed: ${[...failures.values()][0]}`)
  const blocks = output.trim().split('\n\n')
  if (blocks.length !== paths.length) throw new Error('getfacl did not answer for every file')
  const parse = (block = ''): Acl =>
    new Map(
      block
        .split('\n')
        .filter((line) => !line.startsWith('#'))
        .map((line) => [line.slice(0, -4), line.slice(-3)]),
    )
  return new Map(paths.map((path, index) => [path, parse(blocks[index])]))
}

export interface AclEdit {
  readonly opened: Opened
  readonly before: Acl
  readonly after: Acl
}

/** Runs setfacl once for all paths that need the same edit. Returns why it failed, for each path where it did. */
export async function setAcls(edits: readonly AclEdit[]): Promise<[Opened, string][]> {
  const byArguments = new Map<string, Opened[]>()
  for (const { opened, before, after } of edits) {
    const key = editArguments(before, after).join(' ')
    if (key) byArguments.set(key, [...(byArguments.get(key) ?? []), opened])
  }
  const failures: [Opened, string][] = []
  for (const [key, paths] of byArguments)
    failures.push(...(await run('setfacl', ['--no-mask', ...key.split(' ')], paths)).failures)
  return failures
}

/** The arguments that turn one ACL into the other, in one write. Empty if they are the same. */
function editArguments(before: Acl, after: Acl): string[] {
  const removed = [...before.keys()].filter((tag) => !after.has(tag))
  const changed = [...after].filter(([tag, held]) => before.get(tag) !== held).map((entry) => entry.join(':'))
  return [
    ...(removed.length > 0 ? ['--remove', removed.join(',')] : []),
    ...(changed.length > 0 ? ['--modify', changed.join(',')] : []),
  ]
}

async function run(command: string, options: readonly string[], paths: readonly Opened[]) {
  const files = paths.map((_, index) => `/proc/self/fd/${FIRST_FD + index}`)
  const child = spawn(command, [...options, ...files], {
    stdio: ['ignore', 'pipe', 'pipe', ...paths.map(({ handle }) => handle.fd)],
    env: { PATH: process.env.PATH, LC_ALL: 'C' },
    timeout: TIMEOUT_MS,
  })
  await once(child, 'spawn').catch((cause) => {
    throw isMissing(cause)
      ? new Error(`${command} is not installed. Install the acl package.`, { cause })
      : cause
  })
  const [output, stderr, [code]] = await Promise.all([
    text(child.stdout as Readable),
    text(child.stderr as Readable),
    once(child, 'close'),
  ])
  const failures = new Map<Opened, string>()
  for (const [, fd, why = ''] of stderr.matchAll(/\/proc\/self\/fd\/(\d+): (.*)/g))
    failures.set(paths[Number(fd) - FIRST_FD] as Opened, why)
  if (code === null || (code !== 0 && failures.size === 0))
    throw new Error(`${command} failed: ${stderr.trim().slice(0, 300) || 'it was stopped'}`)
  return { output, failures }
}

import { constants } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import type { PosixTarget } from '../config/acls.ts'
import { type AclChange, edited, revoked } from './acl.ts'
import { type AclEdit, getAcls, setAcls } from './facl.ts'
import { type Acl, NONE, type PathAcl } from './permissions.ts'
import { closeAll, type Opened, openFolders, walk } from './posix-walk.ts'
import { type Batch, type Page, rootOf, type Storage } from './storage.ts'

export class PosixStorage implements Storage {
  constructor(private readonly target: PosixTarget) {}

  async *read(path: string, isRecursive: boolean): AsyncGenerator<PathAcl> {
    for await (const { top } of this.open(path)) {
      yield* await describe(path, [top])
      if (isRecursive) for await (const paths of this.walk(top, null)) yield* await describe(path, paths)
    }
  }

  async *survey(path: string, continuation: string | null): AsyncGenerator<Page> {
    for await (const { top } of this.open(path)) {
      for await (const paths of this.walk(top, continuation))
        yield { found: await describe(path, paths), continuation: continuationAfter(paths) }
    }
  }

  async *apply(change: AclChange, continuation: string | null): AsyncGenerator<Batch> {
    for await (const { top, above } of this.open(change.path)) {
      // The folder itself goes first: once its entry is gone, a revoked reader can open nothing inside it.
      if (continuation === null)
        yield await applyTo([top], change, change.isRecursive && this.mustClose(above))
      if (!change.isRecursive || change.remove.length + Object.keys(change.set).length === 0) return
      for await (const paths of this.walk(top, continuation)) yield await applyTo(paths, change, false)
    }
  }

  /** Yields once, or not at all if the folder is missing. Leaving the loop closes the descriptors. */
  private async *open(path: string) {
    const chain = (await openFolders(`/${rootOf(this.target).segments.join('/')}`, path)) ?? []
    const top = chain.at(-1)
    try {
      if (top) yield { top, above: chain.slice(0, -1) }
    } finally {
      await closeAll(chain)
    }
  }

  private walk(top: Opened, continuation: string | null) {
    return walk(top, JSON.parse(continuation ?? '[]'), this.target.batch)
  }

  /** If only a folder above keeps others out of this one, letting one table's readers through would open it. */
  private mustClose(above: readonly Opened[]): boolean {
    return this.target.others === 'close' && above.some(({ stats }) => !(stats.mode & constants.S_IXOTH))
  }
}

const continuationAfter = (paths: readonly Opened[]): string => JSON.stringify(paths.at(-1)?.segments)

/** `top` is the path of the folder that is being walked. */
const describe = async (top: string, paths: readonly Opened[]) =>
  [...(await getAcls(paths))].map(([opened, acl]) => ({
    path: [top, Buffer.from(opened.segments.join('/'), 'latin1').toString()].filter(Boolean).join('/'),
    isFolder: opened.stats.isDirectory(),
    acl,
    opened,
  }))

async function applyTo(paths: readonly Opened[], change: AclChange, closesToOthers: boolean): Promise<Batch> {
  const found = await describe(change.path, paths)
  const editOf = ({ opened, acl }: (typeof found)[number], after: Acl): AclEdit => ({
    opened,
    before: acl,
    after: closesToOthers ? new Map(after).set('other:', NONE) : after,
  })
  const edits: AclEdit[] = []
  const failures = new Map<Opened, string>()
  for (const each of found) {
    const { acl, conflict } = edited(each, change)
    // Its other name may be outside the root, or in a table that these readers may not have.
    const isLinked = !each.isFolder && each.opened.stats.nlink > 1
    if (conflict) failures.set(each.opened, conflict)
    else if (isLinked && !isDeepStrictEqual(acl, revoked(each, change)))
      failures.set(each.opened, 'it has a second hard link')
    else edits.push(editOf(each, acl))
  }
  for (const [opened, why] of await setAcls(edits)) failures.set(opened, why)

  // A path that could not be given its new entries still loses the revoked ones.
  const failed = [...failures.keys()].flatMap((opened) => found.find((each) => each.opened === opened) ?? [])
  await setAcls(failed.map((each) => editOf(each, revoked(each, change))))
  return {
    processed: paths.length,
    failed: failed.length,
    error: failed[0] && `${failed[0].path}: ${failures.get(failed[0].opened)}`,
    continuation: continuationAfter(paths),
  }
}

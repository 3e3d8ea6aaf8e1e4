import type { AclTarget } from '../config/acls.ts'
import { type Location, parseLocation } from '../policy/table/exact-location.ts'
import type { AclChange } from './acl.ts'
import type { PathAcl } from './permissions.ts'

/** One step of a job. */
export interface Batch {
  readonly processed: number
  readonly failed: number
  /** One example of the failures. */
  readonly error?: string
  /** Resumes after this batch. */
  readonly continuation: string | null
}

export interface Page {
  readonly found: readonly PathAcl[]
  /** Resumes after this page. Null if the storage reads no further, though there may be more. */
  readonly continuation: string | null
}

/** A file system with ACLs. Paths are relative to the target's root, and nothing outside it is touched. */
export interface Storage {
  /** The folder's ACL and then, if asked, those of everything in it. Nothing if the folder is missing. */
  read(path: string, isRecursive: boolean): AsyncGenerator<PathAcl>
  /** The ACLs of what is in a folder, each path after the folder that holds it. */
  survey(path: string, continuation: string | null): AsyncGenerator<Page>
  /** Does no more work than the batches that are asked for. */
  apply(change: AclChange, continuation: string | null): AsyncGenerator<Batch>
}

/** The configuration's schema has checked the root. */
export const rootOf = (target: AclTarget): Location => parseLocation(target.root) as Location

export const locationOf = (target: AclTarget, path: string): string =>
  [target.root.replace(/\/+$/, ''), path].filter(Boolean).join('/')

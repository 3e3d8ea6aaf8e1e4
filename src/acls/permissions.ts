// One path's ACL, and what its entries give. POSIX and ADLS share the model.

/** Permissions by tag: `user:`, `user:ID`, `group:`, `group:ID`, `mask:`, `other:`, and each after `default:`. */
export type Acl = ReadonlyMap<string, string>

export interface PathAcl {
  readonly path: string
  readonly isFolder: boolean
  readonly acl: Acl
}

/** Permissions on a folder, by `user:ID` or `group:ID`. */
export type Entries = Readonly<Record<string, string>>

export const DEFAULT = 'default:'
export const NONE = '---'
export const READ = 'r-x'
export const WRITE = 'rwx'
export const TRAVERSE = '--x'

const combine = (a: string, b: string, keep: (inA: boolean, inB: boolean) => boolean) =>
  [...'rwx'].map((bit) => (keep(a.includes(bit), b.includes(bit)) ? bit : '-')).join('')
export const both = (a: string, b: string) => combine(a, b, (inA, inB) => inA && inB)
export const either = (a: string, b: string) => combine(a, b, (inA, inB) => inA || inB)
export const isWithin = (part: string, whole: string) => both(part, whole) === part

export function effective(acl: Acl, scope: string, key: string): string {
  const held = acl.get(scope + key) ?? NONE
  return key === 'user:' || key === 'other:' ? held : both(held, acl.get(`${scope}mask:`) ?? held)
}

/** The folders above a path, from the root down. */
export function ancestorsOf(path: string): string[] {
  const segments = path === '' ? [] : path.split('/')
  return segments.map((_, depth) => segments.slice(0, depth).join('/'))
}

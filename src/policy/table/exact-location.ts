// A location as its file system reads it, for giving access there. `locations.ts` blurs spellings, for refusing.

/** Where files are, split so that two spellings of one folder compare equal. */
export interface Location {
  /** The scheme and authority, such as `file://` or `abfss://lake@acme.dfs.core.windows.net`. */
  readonly filesystem: string
  readonly segments: readonly string[]
}

const PARTS = /^(?:([a-z][a-z\d+.-]*):(?:\/\/([^/]*))?)?(\/.*)?$/is

/** Iceberg's file systems take a path as written, so nothing is percent-decoded. `.` and `..` are refused. */
export function parseLocation(text: string): Location | undefined {
  const match = text === '' ? null : PARTS.exec(text)
  if (!match) return undefined
  const [, scheme = 'file', authority = '', path = ''] = match
  const segments = path.split('/').filter(Boolean)
  if (segments.some((segment) => segment === '.' || segment === '..')) return undefined
  return { filesystem: `${scheme}://${authority}`.toLowerCase().replace(/^abfs:/, 'abfss:'), segments }
}

/** The path from `root` down to `location`, if that is at or below it. */
export function pathBelow(root: Location, location: Location | undefined): string | undefined {
  const isBelow =
    location?.filesystem === root.filesystem &&
    root.segments.every((segment, index) => segment === location.segments[index])
  return isBelow ? location.segments.slice(root.segments.length).join('/') : undefined
}

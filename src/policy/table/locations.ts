// Which tables keep files where. Two spellings that any file system or client could confuse are one place.
import { fold } from '../names.ts'

/** The table properties that send files somewhere other than the table's location. */
const WRITE_PATHS = [
  'write.data.path',
  'write.metadata.path',
  'write.object-storage.path',
  'write.folder-storage.path',
]

export function writePathProperties(properties: unknown): Record<string, string> {
  const given = WRITE_PATHS.map((key) => [key, String((properties as Record<string, unknown>)?.[key] ?? '')])
  return Object.fromEntries(given.filter(([, path]) => path !== ''))
}

export const writePathsIn = (properties: unknown): string[] => [
  ...new Set(Object.values(writePathProperties(properties))),
]

export const FIRST_WITH_RELATIVE_PATHS = 4

/** Version 4 takes a bare `/path` for relative too, but file systems do not, so that is checked as it stands. */
export const isRelative = (path: string): boolean => !/^(\/|[a-z][a-z\d+.-]*:)/i.test(path)

export const resolvePath = (location: string, path: string): string =>
  isRelative(path) ? `${location}/${path}` : path

export interface Located {
  readonly location: string
  /** Write paths, and where the table was before: its older files are still there. */
  readonly otherLocations?: readonly string[]
}

export const locationsOf = ({ location, otherLocations = [] }: Located): string[] =>
  [location, ...otherLocations].filter(Boolean)

/** The `otherLocations` of a record once `seen` has been observed. No place is ever forgotten. */
export function otherLocationsAfter(known: Located, seen: Located): string[] {
  const all = new Set([...locationsOf(known), ...locationsOf(seen)])
  return [...all].filter((location) => location !== seen.location)
}

/** A location as comparable steps: the bucket or container, if any, and then the path. */
export type NormalLocation = readonly string[]

const URI = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/]*))?(.*)$/is
const HOST_IS_IMPLIED = /^(file|local|hdfs|s?webhdfs|viewfs)$/
const AZURE = /^([^@]+)@([^.]+)\./

/** The scheme is left out, as Iceberg's S3FileIO takes any scheme for S3 and Azure has four. */
export function normalize(location: string): NormalLocation {
  const [, scheme = 'file', authority = '', path = ''] = URI.exec(location.trim()) ?? []
  const steps: string[] = []
  for (const step of fold(decodeFully(path.replace(/[?#].*/s, ''))).split(/[/\\]/)) {
    if (step === '..') steps.pop()
    else if (step !== '' && step !== '.') steps.push(step)
  }
  const root = HOST_IS_IMPLIED.test(scheme.toLowerCase()) ? '' : rootOf(scheme, fold(decodeFully(authority)))
  return root ? [root, ...steps] : steps
}

const PARENT_STEP = /(^|[/\\])\.\.([/\\]|$)/

export const hasParentStep = (path: string): boolean => PARENT_STEP.test(decodeFully(path))

const AMBIGUITIES: readonly (readonly [RegExp, string])[] = [
  [/^(?!\/|[a-z][a-z\d+.-]*:\/)/i, 'is not absolute'],
  [PARENT_STEP, 'has a ".." step, which object stores and file systems read differently'],
  [/^(?!file:|\/).*([*?]|\$\{)/is, 'has a character that a storage policy would read as a wildcard'],
  [/^[^/]*\/*$/, 'names no folder'],
  [/^.{2049}/s, 'is longer than 2,048 characters'],
]

/** Why there is no telling which files a location would reach, if so. */
export function whyAmbiguous(location: string): string | undefined {
  const decoded = decodeFully(location)
  return AMBIGUITIES.find(([pattern]) => pattern.test(decoded))?.[1]
}

function rootOf(scheme: string, authority: string): string {
  const azure = /^(abfs|wasb)/i.test(scheme) && AZURE.exec(authority)
  return azure ? `${azure[1]}@${azure[2]}` : authority.replace(/^.*@/, '').replace(/\.?(:\d*)?$/, '')
}

function decodeFully(text: string): string {
  let decoded = text
  // Bounded, since each pass can uncover another escape.
  for (let pass = 0; pass < 4 && decoded.includes('%'); pass++) {
    decoded = decoded.replace(/(%[\da-f]{2})+/gi, (run) =>
      Buffer.from(run.replaceAll('%', ''), 'hex').toString(),
    )
  }
  return decoded
}

export const isInside = (inner: NormalLocation, outer: NormalLocation): boolean =>
  outer.every((step, index) => step === inner[index])

/**
 * The locations that are a table's own. One that merely holds its main location is left out: Nessie shows its whole
 * warehouse as every table's data path.
 */
export function homesOf(table: Located): string[] {
  const [main, ...others] = locationsOf(table)
  if (main === undefined) return []
  return [main, ...others.filter((other) => !isInside(normalize(main), normalize(other)))]
}

/** Says of a place whether it is in one of the table's homes. A table that does not exist yet has none. */
export function insideHomesOf(table: Located | undefined): (place: NormalLocation) => boolean {
  const homes = table ? homesOf(table).map(normalize) : []
  return (place) => homes.some((home) => isInside(place, home))
}

/** The last two steps, as the `namespace/table` that a catalog may have made them of. */
export const endingOf = (location: string): string =>
  normalize(location).slice(-2).join('/').replace('.db/', '/')

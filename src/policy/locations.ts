// Which tables keep files where. Two spellings that any file system or client could confuse are one place.
import { fold, leafOf, parentOf } from './names.ts'
import type { Table } from './tables.ts'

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

export interface Placed {
  readonly location: string
  /** Write paths, and where the table was before: its older files are still there. */
  readonly otherLocations?: readonly string[]
}

export const locationsOf = ({ location, otherLocations = [] }: Placed): string[] =>
  [location, ...otherLocations].filter(Boolean)

/** The `otherLocations` of a record once `seen` has been sighted. No place is ever forgotten. */
export function otherLocationsAfter(known: Placed, seen: Placed): string[] {
  const all = new Set([...locationsOf(known), ...locationsOf(seen)])
  return [...all].filter((location) => location !== seen.location)
}

/** A location as comparable steps: the bucket or container, if any, and then the path. */
export type Place = readonly string[]

const URI = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/]*))?(.*)$/is
const HOST_IS_IMPLIED = /^(file|local|hdfs|s?webhdfs|viewfs)$/
const AZURE = /^([^@]+)@([^.]+)\./

/** The scheme is left out, as Iceberg's S3FileIO takes any scheme for S3 and Azure has four. */
export function placeOf(location: string): Place {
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

export const isInside = (inner: Place, outer: Place): boolean =>
  outer.every((step, index) => step === inner[index])

interface Node {
  // Nearly always one, and there is a node for every table: a Set would triple its size.
  tables: Table[] | undefined
  children: Map<string, Node> | undefined
}

const emptyNode = (): Node => ({ tables: undefined, children: undefined })

/** Every table's locations, tombstones included, in a tree of steps. */
export class Locations {
  private readonly root = emptyNode()
  private readonly strays = new Map<string, Set<Table>>()

  replace(old: Table | undefined, table: Table): void {
    if (old) {
      for (const location of locationsOf(old)) {
        const node = this.nodeAt(placeOf(location))
        node.tables = node.tables?.filter((other) => other !== old)
      }
      for (const folder of strayFolders(old)) this.strays.get(folder)?.delete(old)
    }
    for (const location of locationsOf(table)) {
      const node = this.nodeAt(placeOf(location))
      if (!node.tables) node.tables = [table]
      else if (node.tables.at(-1) !== table) node.tables.push(table)
    }
    for (const folder of strayFolders(table)) {
      this.strays.set(folder, (this.strays.get(folder) ?? new Set()).add(table))
    }
  }

  /** The tables that have a location at or above the place, the nearest first. `counts` may leave locations out. */
  around(place: Place, counts: (location: Place) => boolean = () => true): Table[] {
    let found: Table[] = []
    let node: Node | undefined = this.root
    for (const [depth, step] of place.entries()) {
      node = node?.children?.get(step)
      if (node?.tables && counts(place.slice(0, depth + 1))) found = node.tables.concat(found)
    }
    return found
  }

  /** The tables that have a location at, above or below the place. Those below count if the place itself does. */
  *overlapping(place: Place, counts: (location: Place) => boolean = () => true): Generator<Table> {
    yield* this.around(place, counts)
    if (!counts(place)) return
    const start = place.reduce<Node | undefined>((node, step) => node?.children?.get(step), this.root)
    const pending = [start?.children]
    while (pending.length > 0) {
      for (const child of pending.pop()?.values() ?? []) {
        yield* child.tables ?? []
        pending.push(child.children)
      }
    }
  }

  /** The tables in a folder of this name that no longer go by it, as a rename or a drop leaves them. */
  strayedInto(folder: string): Iterable<Table> {
    return this.strays.get(fold(folder)) ?? []
  }

  private nodeAt(place: Place): Node {
    return place.reduce((parent, step) => {
      parent.children ??= new Map()
      const child = parent.children.get(step) ?? emptyNode()
      parent.children.set(step, child)
      return child
    }, this.root)
  }
}

function strayFolders(table: Table): string[] {
  const [namespace, name] = [fold(leafOf(parentOf(table.name))), fold(leafOf(table.name))]
  return locationsOf(table)
    .map(placeOf)
    .filter(
      (place) =>
        table.state === 'deleted' ||
        place.at(-1) !== name ||
        place.at(-2)?.replace(/\.db$/, '') !== namespace,
    )
    .flatMap((place) => place.slice(-1))
}

import { fold, leafOf, type Name, parentOf } from '../names.ts'
import { homesOf, type Located, locationsOf, type NormalLocation, normalize } from './locations.ts'

interface Stored extends Located {
  readonly name: Name
  readonly state: string
}

interface Node<Table> {
  // Nearly always one, and there is a node for every table: a Set would triple its size.
  tables: Table[] | undefined
  children: Map<string, Node<Table>> | undefined
  /** How many live tables have a home here. */
  homes: number
}

const emptyNode = <Table>(): Node<Table> => ({ tables: undefined, children: undefined, homes: 0 })

/** The locations of tables and tombstones, in a tree of steps. */
export class Locations<Table extends Stored> {
  private readonly root = emptyNode<Table>()
  private readonly strays = new Map<string, Set<Table>>()

  add(table: Table): void {
    for (const location of locationsOf(table)) {
      const node = this.nodeAt(normalize(location))
      if (!node.tables) node.tables = [table]
      else if (node.tables.at(-1) !== table) node.tables.push(table)
    }
    this.countHomes(table, 1)
    for (const folder of strayFolders(table))
      this.strays.set(folder, (this.strays.get(folder) ?? new Set()).add(table))
  }

  delete(table: Table): void {
    this.countHomes(table, -1)
    for (const location of locationsOf(table)) deleteAt(this.root, normalize(location), table)
    for (const folder of strayFolders(table)) {
      const strays = this.strays.get(folder)
      strays?.delete(table)
      if (strays?.size === 0) this.strays.delete(folder)
    }
  }

  /** Whether a live table has a home at, above or below the place. */
  overlapsHome(place: NormalLocation): boolean {
    let node: Node<Table> | undefined = this.root
    for (const step of place) {
      if (node?.homes) return true
      node = node?.children?.get(step)
    }
    return node !== undefined && holdsHome(node)
  }

  /** The tables that have a location at or above the place, the nearest first. `counts` may leave locations out. */
  around(place: NormalLocation, counts: (location: NormalLocation) => boolean = () => true): Table[] {
    let found: Table[] = []
    let node: Node<Table> | undefined = this.root
    for (const [depth, step] of place.entries()) {
      node = node?.children?.get(step)
      if (node?.tables && counts(place.slice(0, depth + 1))) found = node.tables.concat(found)
    }
    return found
  }

  /** The tables that have a location at, above or below the place. Those below count if the place itself does. */
  *overlapping(
    place: NormalLocation,
    counts: (location: NormalLocation) => boolean = () => true,
  ): Generator<Table> {
    yield* this.around(place, counts)
    if (!counts(place)) return
    const start = place.reduce<Node<Table> | undefined>((node, step) => node?.children?.get(step), this.root)
    const pending = [start?.children]
    while (pending.length > 0) {
      for (const child of pending.pop()?.values() ?? []) {
        yield* child.tables ?? []
        pending.push(child.children)
      }
    }
  }

  /** Renamed and dropped tables that are still stored under a folder with their old name. */
  strayedInto(folder: string): Iterable<Table> {
    return this.strays.get(fold(folder)) ?? []
  }

  private countHomes(table: Table, change: number): void {
    if (table.state !== 'deleted')
      for (const home of homesOf(table)) this.nodeAt(normalize(home)).homes += change
  }

  private nodeAt(place: NormalLocation): Node<Table> {
    return place.reduce((parent, step) => {
      parent.children ??= new Map()
      const child = parent.children.get(step) ?? emptyNode<Table>()
      parent.children.set(step, child)
      return child
    }, this.root)
  }
}

/** Takes the nodes that are left empty too, or every table that there ever was would keep one. */
function deleteAt<Table>(root: Node<Table>, place: NormalLocation, table: Table): void {
  const path: (Node<Table> | undefined)[] = [root]
  for (const step of place) path.push(path.at(-1)?.children?.get(step))
  const last = path.at(-1)
  if (last) last.tables = last.tables?.filter((other) => other !== table)
  for (const step of place.toReversed()) {
    const node = path.pop()
    if (node?.tables?.length || node?.children?.size) return
    path.at(-1)?.children?.delete(step)
  }
}

function holdsHome(start: Node<unknown>): boolean {
  const pending: Iterable<Node<unknown>>[] = [[start]]
  for (let nodes = pending.pop(); nodes; nodes = pending.pop()) {
    for (const { homes, children } of nodes) {
      if (homes > 0) return true
      if (children) pending.push(children.values())
    }
  }
  return false
}

function strayFolders(table: Stored): string[] {
  const [namespace, name] = [fold(leafOf(parentOf(table.name))), fold(leafOf(table.name))]
  const isOwn = (place: NormalLocation) =>
    place.at(-1) === name && place.at(-2)?.replace(/\.db$/, '') === namespace
  return locationsOf(table)
    .map(normalize)
    .filter((place) => table.state === 'deleted' || !isOwn(place))
    .flatMap((place) => place.slice(-1))
}

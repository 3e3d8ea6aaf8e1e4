import { fold, leafOf, type Name, parentOf } from '../names.ts'
import { type Located, locationsOf, type NormalLocation, normalize } from './locations.ts'

interface Stored extends Located {
  readonly name: Name
  readonly state: string
}

interface Node<Table> {
  // Nearly always one, and there is a node for every table: a Set would triple its size.
  tables: Table[] | undefined
  children: Map<string, Node<Table>> | undefined
}

const emptyNode = <Table>(): Node<Table> => ({ tables: undefined, children: undefined })

/** Every table's locations, tombstones included, in a tree of steps. */
export class Locations<Table extends Stored> {
  private readonly root = emptyNode<Table>()
  private readonly strays = new Map<string, Set<Table>>()

  replace(old: Table | undefined, table: Table): void {
    if (old) {
      for (const location of locationsOf(old)) {
        const node = this.nodeAt(normalize(location))
        node.tables = node.tables?.filter((other) => other !== old)
      }
      for (const folder of strayFolders(old)) this.strays.get(folder)?.delete(old)
    }
    for (const location of locationsOf(table)) {
      const node = this.nodeAt(normalize(location))
      if (!node.tables) node.tables = [table]
      else if (node.tables.at(-1) !== table) node.tables.push(table)
    }
    for (const folder of strayFolders(table))
      this.strays.set(folder, (this.strays.get(folder) ?? new Set()).add(table))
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

  private nodeAt(place: NormalLocation): Node<Table> {
    return place.reduce((parent, step) => {
      parent.children ??= new Map()
      const child = parent.children.get(step) ?? emptyNode<Table>()
      parent.children.set(step, child)
      return child
    }, this.root)
  }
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

// Ranger gives a reader one filter, and an item cannot ask for two groups at once. But an item without a filter passes
// its readers on to the next policy, so a row of policies can sort readers by the lists that they are in.
import { EVERYONE } from '../../../policy/subjects.ts'
import type { Item } from './model.ts'

export type List = readonly string[]
/** Whether the readers in question are in a list of subjects. */
export type IsIn = (list: List) => boolean

/** For one table. Eight lists of subjects fit in full; of more, the combinations of fewest lists do. */
export const MOST_POLICIES = 256

export const passOn = (subjects: List): Item[] => (subjects.length > 0 ? [{ subjects }] : [])

const keyOf = (list: List) => list.join('\n')

/** The lists that tell readers apart. */
export function distinctLists(all: readonly List[]): List[] {
  const lists = new Map(all.map((list) => [keyOf(list), list]))
  for (const trivial of ['', EVERYONE]) lists.delete(trivial)
  return [...lists.values()]
}

/**
 * One policy for each combination of the lists, smallest first. Each passes on anyone who is in another list, so
 * whoever is left for `itemsFor` is in exactly these.
 */
export function byMembership(
  all: readonly List[],
  itemsFor: (isIn: IsIn) => Item[],
  most = MOST_POLICIES,
): { policies: Item[][]; isComplete: boolean } {
  return severalByMembership(all, (isIn) => [itemsFor(isIn)], most)
}

/** The same with several policies for a combination, which must leave none of its readers to the next. */
export function severalByMembership(
  all: readonly List[],
  policiesFor: (isIn: IsIn) => Item[][],
  mostCombinations: number,
): { policies: Item[][]; isComplete: boolean } {
  const lists = distinctLists(all)
  const keys = lists.map(keyOf)
  const policiesOf = (indexes: readonly number[]): Item[][] => {
    const within = new Set([EVERYONE, ...indexes.map((index) => keys[index])])
    const others = new Set(lists.flatMap((list, index) => (indexes.includes(index) ? [] : list)))
    const rest = passOn([...others])
    return policiesFor((list) => within.has(keyOf(list))).map((items) => [...rest, ...items])
  }

  const done: Item[][][] = []
  let combinations: number[][] = [[]]
  while (combinations.length > 0 && done.length + combinations.length <= mostCombinations) {
    done.push(...combinations.map(policiesOf))
    combinations = combinations.flatMap((indexes) =>
      keys.flatMap((_, index) => (index > (indexes.at(-1) ?? -1) ? [[...indexes, index]] : [])),
    )
  }
  return { policies: done.flat(), isComplete: combinations.length === 0 }
}

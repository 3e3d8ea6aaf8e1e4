import { type Name, parentOf } from '../../policy/names.ts'

interface Level {
  readonly below: Map<string, Level>
  verdict?: boolean
}

/** A test of a table's name that asks `test` once for each namespace, and builds no key. */
export function perNamespace(test: (namespace: Name) => boolean): (table: Name) => boolean {
  const root: Level = { below: new Map() }
  return (table) => {
    let level = root
    for (let depth = 0; depth < table.length - 1; depth++) {
      const text = table[depth] as string
      let next = level.below.get(text)
      if (!next) {
        next = { below: new Map() }
        level.below.set(text, next)
      }
      level = next
    }
    level.verdict ??= test(parentOf(table))
    return level.verdict
  }
}

// A pattern can cover thousands of tables. Those of one schema that it treats alike share their policies.
import type { Audience } from './subjects.ts'
import { narrow, type Place } from './values.ts'

export class Sharing {
  private readonly groups = new Map<string, { tables: string[]; result: unknown }>()
  private readonly numbersByText = new Map<string, number>()
  private readonly numbersByList = new WeakMap<readonly string[], number>()

  /**
   * Runs `add` for the first place with this purpose and these effects, and returns its result for all.
   * The tables of later places join the list that `add` was given.
   */
  once<Result>(
    purpose: string,
    place: Place,
    effects: readonly (Audience & { readonly sql?: string })[],
    add: (place: Place) => Result,
  ): Result {
    const summary = effects.map(({ to, except, sql }) => [this.numberOf(to), this.numberOf(except), sql])
    const key = JSON.stringify([purpose, place.catalogs, place.schemas, place.columns, summary])
    const known = this.groups.get(key)
    if (known) {
      known.tables.push(...(place.tables ?? []))
      return known.result as Result
    }
    const tables = [...(place.tables ?? [])]
    const result = add(narrow(place, { tables, isShared: true }))
    this.groups.set(key, { tables, result })
    return result
  }

  /** A role can have thousands of members, too many to put in every table's key. */
  private numberOf(subjects: readonly string[]): number {
    let number = this.numbersByList.get(subjects)
    if (number === undefined) {
      const text = subjects.join('\n')
      number = this.numbersByText.get(text) ?? this.numbersByText.size
      this.numbersByText.set(text, number)
      this.numbersByList.set(subjects, number)
    }
    return number
  }
}

// A plugin confirms a document even if it dropped a policy from it, so a doubtful one is never served.
import { canQuote } from '../../../sql/dialect.ts'
import { accessTypesOf, type RangerDialect } from './dialect.ts'
import { type Item, isLong, type RangerPolicy } from './model.ts'
import { levelsOf, parentsOf } from './service-def.ts'

/** Returns a check that throws for a policy that Ranger would drop or misread. */
export function validatorFor(dialect: RangerDialect): (policy: RangerPolicy) => void {
  const parents = parentsOf(dialect)
  const levels = levelsOf(dialect)
  const accessTypes = new Set(accessTypesOf(dialect))
  // Thousands of tables can have the same hundreds of these.
  const checked = new Set<RangerPolicy['items' | 'lower']>()

  const checkItem = ({ subjects, accesses, sql }: Item) => {
    if (subjects.length === 0) throw new Error('an item is for nobody')
    if (accesses && (accesses.length === 0 || !accesses.every((type) => accessTypes.has(type))))
      throw new Error('an item has no access type, or an unknown one')
    if (sql && !canQuote(sql)) throw new Error('Ranger would rewrite its SQL')
  }

  return ({ type, resources, items, lower }) => {
    let last = ''
    for (const name in resources) {
      if (parents.get(name) !== last) throw new Error(`resource ${name} does not follow ${last || 'the top'}`)
      const values = resources[name]?.values ?? []
      if (values.length === 0 || values.includes(''))
        throw new Error(`an empty ${name} name would match every name in Ranger`)
      last = name
    }
    if (!last) throw new Error('a policy has no resources')
    if (type === 'mask' && last !== levels.at(-1)) throw new Error('a mask must be on columns')
    if (type === 'filter' && last !== levels.at(-2)) throw new Error('a filter must be on tables')
    if (items.length === 0) throw new Error('a policy has no items')
    if (!checked.has(items)) items.forEach(checkItem)
    if (isLong(items)) checked.add(items)
    if (!checked.has(lower)) lower?.flat().forEach(checkItem)
    checked.add(lower)
  }
}

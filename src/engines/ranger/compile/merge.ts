import type { RangerPolicy } from './model.ts'
import { eachInSlices } from './slices.ts'

/**
 * Makes one of the access policies that differ only in their tables, as a group's grants in one schema do.
 * A plugin loads the whole document for each version, in a time that goes with the number of policies.
 */
export async function mergeByTable(policies: readonly RangerPolicy[]): Promise<RangerPolicy[]> {
  const merged: RangerPolicy[] = []
  const tablesByRest = new Map<string, string[]>()
  await eachInSlices(policies, (policy) => {
    const { table, ...elsewhere } = policy.resources
    // A plain `*` also matches requests about the schema.
    if (policy.policyType || !table || table.isExcludes || table.values.includes('*')) {
      merged.push(policy)
      return
    }
    const rest = JSON.stringify({ ...policy, name: '', resources: elsewhere })
    const known = tablesByRest.get(rest)
    const values = known ?? []
    for (const value of table.values) values.push(value)
    if (known) return
    tablesByRest.set(rest, values)
    merged.push({ ...policy, resources: { ...policy.resources, table: { values } } })
  })
  return merged
}

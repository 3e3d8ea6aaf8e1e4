// A plugin confirms a document even if it dropped a policy from it, so a doubtful one is never served.
import { accessTypesOf, type RangerDialect } from './dialect.ts'
import { type Item, POLICY_TYPE, type RangerPolicy } from './model.ts'
import { levelsOf, parentsOf } from './service-def.ts'

/** Ranger runs `${{…}}` as script and rewrites `[[…]]`, and plugins replace `{col}`. */
const REWRITTEN = /[{}]|\[\[/

export function validatePolicies(dialect: RangerDialect, policies: readonly RangerPolicy[]): void {
  const parents = parentsOf(dialect)
  const levels = levelsOf(dialect)
  const accessTypes = new Set(accessTypesOf(dialect))

  const faultInResources = ({ resources, policyType }: RangerPolicy): string | undefined => {
    let last = ''
    for (const name in resources) {
      if (parents.get(name) !== last) return `resource ${name} does not follow ${last || 'the top'}`
      const values = resources[name]?.values ?? []
      if (values.length === 0 || values.includes('')) return `an empty ${name} would match every name`
      last = name
    }
    if (policyType === POLICY_TYPE.mask && last !== levels.at(-1)) return 'a mask must be on columns'
    if (policyType === POLICY_TYPE.filter && last !== levels.at(-2)) return 'a filter must be on tables'
    return last ? undefined : 'it has no resources'
  }
  const faultInItem = ({
    users,
    groups,
    accesses,
    dataMaskInfo,
    rowFilterInfo,
  }: Item): string | undefined => {
    if (!users?.length && !groups?.length) return 'an item is for nobody'
    if (accesses.length === 0 || !accesses.every(({ type }) => accessTypes.has(type)))
      return 'an item has no access type, or an unknown one'
    const sql = dataMaskInfo?.valueExpr ?? rowFilterInfo?.filterExpr
    return sql && REWRITTEN.test(sql) ? 'Ranger would rewrite its SQL' : undefined
  }

  for (const policy of policies) {
    const items =
      policy.policyItems ??
      policy.denyPolicyItems ??
      policy.dataMaskPolicyItems ??
      policy.rowFilterPolicyItems
    const exceptions = policy.allowExceptions ?? policy.denyExceptions ?? []
    const fault = items?.length
      ? (faultInResources(policy) ?? [...items, ...exceptions].map(faultInItem).find(Boolean))
      : 'it has no items'
    if (fault) throw new Error(`The Ranger policy for ${policy.name} is not valid: ${fault}.`)
  }
}

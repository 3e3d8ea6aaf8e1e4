// One tag service serves many kinds of service, so its accesses and masks have the kind before them: `trino:select`.
import { SERVICE_TYPES } from '../config/mirrors.ts'
import type { RangerItem, RangerPolicy } from './ranger-policy.ts'
import type { Service } from './services.ts'

/** The policy as this service's plugin reads it, without what is for other kinds. */
export function forService(policy: RangerPolicy, service: Service): RangerPolicy {
  const prefix = `${policy.read?.serviceType ?? service.type}:`
  const own = (name: string) =>
    name.startsWith(prefix) ? name.slice(prefix.length) : name.includes(':') ? undefined : name
  const kept = <Item extends RangerItem>(items: readonly Item[]) =>
    items.flatMap((item) => {
      const accesses = item.accesses.flatMap((access) => {
        const type = own(access.type)
        return type ? { ...access, type } : []
      })
      return accesses.length > 0 || item.accesses.length === 0 ? [{ ...item, accesses }] : []
    })
  return {
    ...policy,
    policyItems: kept(policy.policyItems),
    allowExceptions: kept(policy.allowExceptions),
    denyPolicyItems: kept(policy.denyPolicyItems),
    denyExceptions: kept(policy.denyExceptions),
    rowFilterPolicyItems: kept(policy.rowFilterPolicyItems),
    dataMaskPolicyItems: kept(policy.dataMaskPolicyItems).flatMap((item) => {
      const dataMaskType = own(item.dataMaskInfo.dataMaskType ?? '')
      return dataMaskType === undefined
        ? []
        : { ...item, dataMaskInfo: { ...item.dataMaskInfo, dataMaskType } }
    }),
  }
}

/**
 * A service may go by a name of its own, as Presto's does with Trino's levels. If the source does not give that name,
 * this finds a prefix that could be it, on a restriction that would otherwise be dropped.
 */
export function doubtfulPrefix(policy: RangerPolicy, { type, accesses }: Service): string | undefined {
  if (policy.read?.serviceType) return undefined
  const known: readonly string[] = SERVICE_TYPES
  const relevant = ['all', ...Object.values(accesses).flat()]
  return [policy.denyPolicyItems, policy.dataMaskPolicyItems, policy.rowFilterPolicyItems]
    .flat()
    .map((item) => item.accesses.map((access) => access.type))
    .flatMap((names) =>
      names
        .map((name) => name.split(':'))
        .filter(([, access = '']) => relevant.includes(access) && !names.includes(`${type}:${access}`)),
    )
    .map(([prefix = '']) => prefix)
    .find((prefix) => !known.includes(prefix))
}

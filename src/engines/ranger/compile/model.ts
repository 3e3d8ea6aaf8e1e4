// The part of Ranger's ServicePolicies format that the feed uses.

export const POLICY_TYPE = { access: 0, mask: 1, filter: 2 } as const

export type Resources = Readonly<
  Record<string, { readonly values: readonly string[]; readonly isExcludes?: boolean }>
>

/** It matches anyone who is one of its users or in one of its groups. */
export interface Item {
  readonly users?: readonly string[]
  readonly groups?: readonly string[]
  readonly accesses: readonly { readonly type: string; readonly isAllowed: true }[]
  readonly dataMaskInfo?: { readonly dataMaskType: 'CUSTOM' | 'MASK_NONE'; readonly valueExpr?: string }
  /** An empty `filterExpr` shows every row. Without one, the next policy decides. */
  readonly rowFilterInfo?: { readonly filterExpr?: string }
}

export interface RangerPolicy {
  /** For the engine's audit log. It need not be unique. */
  readonly name: string
  readonly policyType?: number
  readonly policyPriority: number
  readonly resources: Resources
  readonly policyItems?: readonly Item[]
  readonly allowExceptions?: readonly Item[]
  readonly denyPolicyItems?: readonly Item[]
  readonly denyExceptions?: readonly Item[]
  readonly dataMaskPolicyItems?: readonly Item[]
  readonly rowFilterPolicyItems?: readonly Item[]
}

/** The highest priority that matches decides. Allows that need a guard lie below `allow`: see `allows.ts`. */
export const PRIORITY = {
  /** A mask or filter on a table whose columns are not known. */
  fallback: 0,
  allow: 100,
  deny: 200,
  /** The first mask or filter policy of a known table. Its others count down from here. */
  known: 900,
  baseline: 1000,
} as const

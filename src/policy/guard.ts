/** One level of a Ranger resource: the names that match `values` or, with `excludes`, all others. */
export interface Selector {
  readonly values: readonly string[]
  readonly excludes: boolean
}

/** The columns that a policy is about, in one of Holdfast's catalogs. */
export interface Area {
  readonly catalog: string
  readonly schema: Selector
  readonly table: Selector
  readonly column: Selector
}

/** One enabled Ranger policy. */
export interface Guard {
  /** `ranger:MIRROR:POLICY_ID`. The ids of the rules translated from the policy start with it. */
  readonly id: string
  readonly mirror: string
  readonly policyId: string
  readonly name: string
  /** `allow` if it restricts nobody. */
  readonly kind: 'allow' | 'deny' | 'mask' | 'filter'
  readonly grants: boolean
  readonly areas: readonly Area[]
  /** Scopes of the tables that its mirror is told to leave out. */
  readonly skips: readonly string[]
  /** The folded words of its filter and mask expressions, any of which may be a column. */
  readonly mentions: readonly string[]
  /** Set if the areas are a security zone's, which no name may enter or leave. */
  readonly zone?: string
  /** Set if the policy is on these tags. The areas are then what carries them. */
  readonly tags?: readonly string[]
}

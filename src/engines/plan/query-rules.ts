import { isDeepStrictEqual } from 'node:util'
import { bindDecision, type ReadRestrictions } from '../../policy/bind.ts'
import type { BoundFilter } from '../../policy/bind-filter.ts'
import { type BoundMask, NULLIFY } from '../../policy/bind-mask.ts'
import type { Decision } from '../../policy/decide.ts'
import { conditionsOf } from '../../policy/filter/tree.ts'
import { type Column, typeName } from '../../policy/table/columns.ts'
import { fieldsOf, isField, rootOf } from '../../policy/table/fields.ts'
import type { TableFacts } from '../../policy/table/tables.ts'
import { maskedFormerFields } from './former-fields.ts'
import { predicateText, transformText } from './paimon-json.ts'
import { portableFilter, portableMask, withoutFields } from './paimon-portable.ts'
import { hidingReusedNames } from './reused-names.ts'

/** Each rule is a string that holds JSON. */
interface PaimonRules {
  readonly filter: readonly string[]
  readonly columnMasking: Readonly<Record<string, string>>
}

/** Safe for a stock reader, which ignores `holdfast`. The rules there replace their stricter stand-ins. */
export interface QueryRules extends PaimonRules {
  readonly holdfast: Partial<PaimonRules> & {
    readonly version: Query['version']
    readonly tableUuid: string
    /** Also true if the only rules are on columns that an older snapshot has. */
    readonly restricted: boolean
    readonly fields: readonly { id: number; name: string; type: string; denied?: true }[]
    /** All the fields of each column that has a rule on one of them. */
    readonly nestedFields?: readonly { id: number; name: string; type: string; parent: number }[]
  }
}

export interface Query {
  readonly table: TableFacts
  /** Undefined for a reader with raw access. */
  readonly select: Decision | undefined
  readonly user: string | undefined
  /** Of the `holdfast` member. Only the second has rules on nested fields. */
  readonly version: 1 | 2
}

const NONE: ReadRestrictions = { filters: [], masks: new Map(), hidden: [] }

export function queryRules({ table, select, user, version }: Query): QueryRules {
  const restrictions = select ? bindDecision(select) : NONE
  const { hidden } = restrictions
  const knowsFields = version > 1
  const filters = restrictions.filters || [false as const]
  const filter = filters.map((each) => predicateText(each && portableFilter(each), user))
  const exactFilter = filters.map((each) =>
    predicateText(each && !knowsFields ? withoutFields(each) : each, user),
  )

  const masks = masksOf(select, restrictions)
  const texts = [...masks].map(([column, mask]) => ({
    name: column.name,
    portable: transformText(portableMask(mask, column), column),
    exact: transformText(
      mask.type === 'fields' && !knowsFields ? NULLIFY : hidingReusedNames(column, mask, table),
      column,
    ),
  }))
  const lacking = texts.filter(({ portable, exact }) => portable !== exact)

  return {
    filter,
    columnMasking: Object.fromEntries(texts.map(({ name, portable }) => [name, portable])),
    holdfast: {
      version,
      tableUuid: table.uuid,
      restricted: select !== undefined,
      fields: table.columns.map((column) => ({
        ...described(column),
        ...(hidden.includes(column) && { denied: true }),
      })),
      ...(knowsFields && { nestedFields: nestedFields(restrictions.filters || [], masks) }),
      ...(!isDeepStrictEqual(filter, exactFilter) && { filter: exactFilter }),
      columnMasking: Object.fromEntries(lacking.map(({ name, exact }) => [name, exact])),
    },
  }
}

function masksOf(select: Decision | undefined, restrictions: ReadRestrictions): Map<Column, BoundMask> {
  const masks = new Map(restrictions.masks)
  for (const { parent } of select ? maskedFormerFields(select) : []) {
    const column = rootOf(parent)
    if (masks.has(column)) continue
    masks.set(column, typeof column.type === 'string' ? NULLIFY : { type: 'fields', masks: new Map() })
  }
  // `select` need not list every column that is read, so a hidden one is masked as well as refused.
  for (const column of restrictions.hidden) masks.set(column, NULLIFY)
  return masks
}

function nestedFields(filters: readonly BoundFilter[], masks: ReadonlyMap<Column, BoundMask>) {
  const tested = filters.flatMap(conditionsOf).map(({ column }) => column)
  const rebuilt = [...masks].flatMap(([column, { type }]) => (type === 'fields' ? column : []))
  const columns = new Set([...tested.filter(isField).map(rootOf), ...rebuilt])
  return fieldsOf([...columns]).map((field) => ({ ...described(field), parent: field.parent.id }))
}

const described = ({ id, name, type }: Column) => ({ id, name, type: typeName(type) })

import { isDeepStrictEqual } from 'node:util'
import type { ReadRestrictions } from '../../policy/bind.ts'
import { NULLIFY } from '../../policy/bind-mask.ts'
import { typeName } from '../../policy/table/columns.ts'
import type { TableFacts } from '../../policy/table/tables.ts'
import { predicateText, transformText } from './paimon-json.ts'
import { portableFilter, portableMask } from './paimon-portable.ts'

/** Each rule is a string that holds JSON. */
interface PaimonRules {
  readonly filter: readonly string[]
  readonly columnMasking: Readonly<Record<string, string>>
}

/** Safe for a stock reader, which ignores `holdfast`. The rules there replace their stricter stand-ins. */
export interface QueryRules extends PaimonRules {
  readonly holdfast: Partial<PaimonRules> & {
    readonly version: 1
    readonly tableUuid: string
    /** Also true if the only rules are on columns that an older snapshot has. */
    readonly restricted: boolean
    readonly fields: readonly { id: number; name: string; type: string; denied?: true }[]
  }
}

export interface Query {
  readonly table: TableFacts
  readonly restrictions: ReadRestrictions
  readonly isRestricted: boolean
  readonly user: string | undefined
}

export function queryRules({ table, restrictions, isRestricted, user }: Query): QueryRules {
  const { hidden } = restrictions
  const filters = restrictions.filters || [false as const]
  const filter = filters.map((each) => predicateText(each && portableFilter(each), user))
  const exactFilter = filters.map((each) => predicateText(each, user))

  // `select` need not list every column that is read, so a hidden one is masked as well as refused.
  const masks = new Map([...restrictions.masks, ...hidden.map((column) => [column, NULLIFY] as const)])
  const texts = [...masks].map(([column, mask]) => ({
    name: column.name,
    portable: transformText(portableMask(mask, column), column),
    exact: transformText(mask, column),
  }))
  const lacking = texts.filter(({ portable, exact }) => portable !== exact)

  return {
    filter,
    columnMasking: Object.fromEntries(texts.map(({ name, portable }) => [name, portable])),
    holdfast: {
      version: 1,
      tableUuid: table.uuid,
      restricted: isRestricted,
      fields: table.columns.map((column) => ({
        id: column.id,
        name: column.name,
        type: typeName(column.type),
        ...(hidden.includes(column) && { denied: true }),
      })),
      ...(!isDeepStrictEqual(filter, exactFilter) && { filter: exactFilter }),
      columnMasking: Object.fromEntries(lacking.map(({ name, exact }) => [name, exact])),
    },
  }
}

// Ranger's masks and filters are SQL in the engine's own dialect. None of that text is passed on: it becomes
// one of Holdfast's masks or a parsed filter, or something stricter.
import { HoldfastError, orRefusal } from '../errors.ts'
import { parseFilter } from '../policy/filter/parse.ts'
import { attributesIn, comparedWith, conditionsOf, type Filter, printFilter } from '../policy/filter/tree.ts'
import { fold } from '../policy/names.ts'
import type { MaskSpec } from '../policy/rule-spec.ts'
import type { PolicyContext } from './context.ts'
import type { RangerMask, RangerPolicy } from './ranger-policy.ts'

export type MaskOrFilter =
  { readonly mask: MaskSpec } | { readonly filter: string } | { readonly deny: ['select'] }

const NAMED_MASKS = new Map<string, MaskSpec>([
  ['MASK', 'redact'],
  // Not `first4` and `last4`, which show where the digits are. Trino's and Hive's masks hide that.
  ['MASK_SHOW_FIRST_4', { substring: [1, 4] }],
  ['MASK_SHOW_LAST_4', { substring: [-4, 4] }],
  ['MASK_HASH', 'hash'],
  ['MASK_NULL', 'nullify'],
  ['MASK_DATE_SHOW_YEAR', 'year'],
])

// Ranger runs `${{…}}` as a script and rewrites `[[…]]`, and dialects differ on what a backslash means.
const REWRITTEN = /\$\{\{|\[\[|\\/

/** Undefined if the item shows the column as it is. */
export function translateMask(context: PolicyContext, info: RangerMask): MaskOrFilter | undefined {
  const { dataMaskType: type, conditionExpr } = info
  const expression = info.valueExpr?.trim() ?? ''
  if (!type || type === 'MASK_NONE' || (type === 'CUSTOM' && expression === '{col}')) return undefined
  if (conditionExpr) context.note("A mask's condition cannot be evaluated, so it masks every row.")
  const named = NAMED_MASKS.get(type)
  if (named === 'redact' && context.service.type === 'hive') {
    context.note("MASK gives NULL, since redact keeps punctuation that Kyuubi's mask hides.")
    return { mask: 'nullify' }
  }
  if (typeof named === 'object')
    context.note(`${type} gives those four characters, and nothing for the rest.`)
  const mask = named ?? (type === 'CUSTOM' ? customMask(expression) : undefined)
  if (!mask) context.note(`The mask ${type === 'CUSTOM' ? expression : type} has no equal, so it gives NULL.`)
  return { mask: mask ?? 'nullify' }
}

function customMask(expression: string): MaskSpec | undefined {
  if (/^(null|cast\s*\(\s*null\s+as\s[^()]*\))$/i.test(expression)) return 'nullify'
  if (/^-?\d{1,15}$/.test(expression)) return { constant: Number(expression) || 0 }
  const constant = /^'([^'{]*)'$/.exec(expression)?.[1]
  return constant === undefined || REWRITTEN.test(constant) ? undefined : { constant }
}

/** Undefined if the item shows every row. */
export function translateFilter(
  context: PolicyContext,
  expression: string | null | undefined,
): MaskOrFilter | undefined {
  const source = expression?.trim() ?? ''
  if (/^(|true|1\s*=\s*1)$/i.test(source)) return undefined
  const filter = parsed(context, source)
  if (filter && !(context.mirror.prefix && usesCurrentUser(filter))) {
    const dotted = conditionsOf(filter).find(({ column }) => column.includes('.'))?.column
    if (dotted)
      context.note(
        `Its filter reads ${dotted} as a field or a column, so a table with neither gives no rows.`,
      )
    return { filter: printFilter(filter) }
  }
  const why = filter
    ? "uses current_user, which has the mirror's prefix here and had none in Ranger"
    : "is outside Holdfast's filter language"
  context.note(`The filter ${source} ${why}, so its readers are denied the table.`)
  return { deny: ['select'] }
}

function parsed(context: PolicyContext, source: string): Filter | undefined {
  const filter = REWRITTEN.test(source)
    ? undefined
    : orRefusal(() => parseFilter(inStandardSql(context, source)))
  // In an engine's SQL, `user.region` is a field or a column, and says nothing about the reader.
  return !filter || filter instanceof HoldfastError || attributesIn(filter).length > 0 ? undefined : filter
}

const usesCurrentUser = (filter: Filter): boolean =>
  conditionsOf(filter).some((condition) =>
    comparedWith(condition).some(({ type }) => type === 'current_user'),
  )

/** Hive and StarRocks quote names with backticks, and take double quotes for text. */
function inStandardSql({ service }: PolicyContext, source: string): string {
  return source.replace(/'[^']*'|"[^"]*"|`[^`]*`|\bcurrent_user\s*\(\s*\)/gi, (token) => {
    if (/^c/i.test(token)) return 'current_user'
    if (service.type === 'trino') return token
    const quote = token.startsWith('`') ? '"' : "'"
    // The space keeps two adjacent literals, which these dialects join, from being read as one with a quote.
    return `${quote}${token.slice(1, -1).replaceAll(quote, quote + quote)}${quote} `
  })
}

/** Every word that could be a column, even in an expression that cannot be parsed. */
export function mentionsOf(policy: RangerPolicy): string[] {
  const expressions = [
    ...policy.rowFilterPolicyItems.map(({ rowFilterInfo }) => rowFilterInfo.filterExpr),
    ...policy.dataMaskPolicyItems.flatMap(({ dataMaskInfo }) => [
      dataMaskInfo.valueExpr,
      dataMaskInfo.conditionExpr,
    ]),
  ]
  const words = expressions.flatMap((expression) =>
    [...(expression ?? '').matchAll(/'[^']*'|\{col\}|"([^"]+)"|`([^`]+)`|([\p{L}\p{M}\d_]+)/gu)].flatMap(
      ([, quoted, ticked, bare]) => quoted ?? ticked ?? bare ?? [],
    ),
  )
  return [...new Set(words.map(fold))].sort()
}

// Who can read a table or column, and what a subject can read.

import { z } from 'zod'
import type { Context } from '../cluster/context.ts'
import { appliesTo } from '../policy/decide.ts'
import { formatName, keyOf, type Name, tableTarget } from '../policy/names.ts'
import type { Policy } from '../policy/policy.ts'
import { coversAction, type Restriction, type Rule, selectsByTag } from '../policy/rule.ts'
import { covers, literalName } from '../policy/scope/scope.ts'
import { findAllCalled } from '../policy/table/fields.ts'
import { askedColumn, bearsOn } from './asked-column.ts'
import { explain } from './explain.ts'
import { explanationSchema } from './explanation.ts'
import { pointInTime, resolveAt } from './history.ts'
import { ruleTexts } from './rule-text.ts'
import { principalOf, subjectsNamedBy } from './subjects.ts'

type AccessQuery = {
  readonly column?: string
  readonly groups?: readonly string[]
  readonly at?: Date | number
} & (
  | { readonly table: Name; readonly subject?: string }
  | { readonly table?: undefined; readonly subject: string }
)

export const accessSchema = explanationSchema
  .omit({ allowed: true, visible: true, expired: true })
  .extend({ subject: z.string(), table: z.string() })

export type Access = z.output<typeof accessSchema>

export interface Candidate {
  readonly subject: string
  readonly name: Name
  readonly key: string
}

export async function reportAccess(context: Context, query: AccessQuery) {
  const { config } = context
  const { table, subject = '', groups, column } = query
  const principal = principalOf(config, { subject, groups }, 'catalog')
  const matters = (rule: Rule, roles: Policy) =>
    table
      ? covers(rule.scope, tableTarget(table))
      : rule.kind === 'tag' || appliesTo(rule, roles.subjectsOf(principal))
  const point = await pointInTime(context, query.at, matters)
  const { policy } = point
  const rules = table && resolveAt(point, tableTarget(table))
  const asked = rules && column !== undefined ? askedColumn(rules, column) : undefined
  // At a past time, the table may have had a label that these select.
  const inDoubt = point.tables || rules?.table ? [] : (rules?.written.filter(selectsByTag) ?? [])

  const readersOf = (name: Name): Candidate[] => {
    const readers = subject
      ? [subject]
      : [...subjectsNamedBy(config, policy, [...(rules?.all ?? []), ...inDoubt])]
    return readers.map((each) => ({ subject: each, name, key: each }))
  }
  const readableBy = async () => {
    const names = new Map((await point.tableNames()).map((name) => [keyOf(name), name]))
    // A rule can name a table that Holdfast has not seen yet.
    for (const rule of policy.rules.values()) {
      const name = rule.kind === 'allow' && matters(rule, policy) && literalName(rule.scope)
      if (name && !names.has(keyOf(name))) names.set(keyOf(name), name)
    }
    return [...names].map(([key, name]) => ({ subject, name, key }))
  }

  const limitsReading = (rule: Restriction) =>
    coversAction(rule, 'select') && (!rules || !asked || bearsOn(rules, rule, asked))
  return {
    /** Each is decided only when asked for, so a page costs no more than it shows. */
    candidates: table ? readersOf(table) : await readableBy(),
    policyVersion: point.version,
    /** A reader in several groups gets the restrictions of all of them, so these qualify every item. */
    restrictions: ruleTexts(rules?.restrictions.filter(limitsReading) ?? []),
    decide({ subject, name }: Candidate): Access | undefined {
      const columns = table ? undefined : point.tables?.at(name)?.columns
      if (column !== undefined && columns && findAllCalled(columns, column).length === 0) return undefined
      const question = { subject, groups, action: 'select', target: tableTarget(name), column } as const
      const { allowed, visible: _visible, ...answer } = explain(config, point, question)
      return allowed ? { subject, table: formatName(name), ...answer } : undefined
    },
  }
}

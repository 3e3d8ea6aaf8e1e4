import { z } from 'zod'
import { identifierSchema, policyDocumentSchema, ruleFields } from '../policy/rule-spec.ts'
import { impactOf, impactSchema } from '../reports/impact.ts'
import { type ApplyResult, applyPolicy, planPolicy } from '../rules/apply.ts'
import { operation } from './operation.ts'

const applicationQuery = z.strictObject({
  source: identifierSchema.default('default'),
  ifVersion: z.coerce.number().int().optional(),
})

export const applyReportSchema = z.object({
  policyVersion: z.int(),
  unchanged: z.int(),
  entries: z.array(
    z.object({
      kind: z.enum(['rule', 'role']),
      id: z.string(),
      step: z.enum(['create', 'update', 'delete', 'drift', 'conflict', 'taken']),
      written: z.unknown().optional(),
      live: z.unknown().optional(),
      applied: z.unknown().optional().describe('On a conflict: what this source last applied'),
    }),
  ),
})

export const planReportSchema = applyReportSchema.extend(impactSchema.shape)

export const policyOperations = [
  operation({
    method: 'get',
    path: '/policy',
    summary: 'Get every rule and role as one document',
    openTo: ['policyRead'],
    response: z.object({
      version: z.literal(1),
      policyVersion: z.int(),
      roles: z.record(z.string(), z.array(z.string())),
      rules: z.array(ruleFields),
    }),
    handle({ context }) {
      const { policy, version } = context.replica.current()
      const rules = [...policy.rules.values()].map(({ stored }) => stored)
      return { version: 1, policyVersion: version, roles: Object.fromEntries(policy.roles), rules }
    },
  }),
  operation({
    method: 'post',
    path: '/policy/plan',
    summary: 'Show what applying a document would do',
    openTo: ['policyRead'],
    query: applicationQuery,
    body: policyDocumentSchema,
    response: planReportSchema,
    async handle({ context, query, body }) {
      const plan = await planPolicy(context, { ...query, document: body })
      return { ...report(plan), ...impactOf(context, plan.entries) }
    },
  }),
  operation({
    method: 'post',
    path: '/policy/apply',
    summary: 'Apply a document in one transaction',
    query: applicationQuery,
    body: policyDocumentSchema,
    response: applyReportSchema,
    handle: async ({ context, caller, query, body }) =>
      report(await applyPolicy(context, caller.actor, { ...query, document: body })),
  }),
]

function report({ version, entries }: ApplyResult): z.output<typeof applyReportSchema> {
  const notable = entries.flatMap(({ kind, id, step, written, live, applied }) =>
    step === 'unchanged' ? [] : { kind, id, step, written, live, ...(step === 'conflict' && { applied }) },
  )
  return { policyVersion: version, unchanged: entries.length - notable.length, entries: notable }
}

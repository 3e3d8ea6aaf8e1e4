import { z } from 'zod'
import {
  identifierSchema,
  policyDocumentSchema,
  type RuleSpec,
  storedRuleSchema,
} from '../policy/rule-spec.ts'
import { impactOf, impactSchema } from '../reports/impact.ts'
import { type ApplyResult, applyPolicy, planPolicy } from '../rules/apply.ts'
import { longJson } from './long-json.ts'
import { POLICY_BODY } from './policy-body.ts'
import { done, jsonContent, resource, route } from './route.ts'

const applicationQuery = z.strictObject({
  source: identifierSchema.default('default'),
  ifVersion: z.coerce.number().int().optional(),
})

const entrySchema = <Kind extends string, Value extends z.ZodType>(kind: Kind, value: Value) =>
  z.object({
    kind: z.literal(kind),
    id: z.string(),
    step: z.enum(['create', 'update', 'delete', 'drift', 'conflict', 'taken']),
    written: value.optional(),
    live: value.optional(),
    applied: value.optional().describe('On a conflict: what this source last applied'),
  })
const ruleEntry = entrySchema('rule', z.custom<RuleSpec>().meta({ type: 'object' }))
const roleEntry = entrySchema('role', z.array(z.string()).readonly())
const attributesEntry = entrySchema('attributes', z.record(z.string(), z.array(z.string()).readonly()))

const applyReportSchema = z.object({
  policyVersion: z.int(),
  unchanged: z.int(),
  entries: z.array(z.discriminatedUnion('kind', [ruleEntry, roleEntry, attributesEntry])),
})

const planReportSchema = applyReportSchema.extend(impactSchema.shape)

const wholePolicySchema = z.object({
  version: z.literal(1),
  policyVersion: z.int(),
  roles: z.record(z.string(), z.array(z.string())),
  rules: z.array(storedRuleSchema),
})

export const policyRoutes = resource()
  .openapi(
    route('get', '/policy', {
      summary: 'Get every rule and role as one document',
      openTo: ['policyRead'],
      responses: { 200: done(wholePolicySchema) },
    }),
    ({ env: context, json }) => {
      const { policy, version } = context.replica.current()
      const rules = [...policy.rules.values()].map(({ stored }) => stored)
      const roles = Object.fromEntries([...policy.roles].map(([name, members]) => [name, [...members]]))
      return json({ version: 1 as const, policyVersion: version, roles, rules })
    },
  )
  .openapi(
    route('post', '/policy/plan', {
      summary: 'Show what applying a document would do',
      openTo: ['policyRead'],
      longBody: POLICY_BODY,
      request: { query: applicationQuery, body: jsonContent(policyDocumentSchema) },
      responses: { 200: done(planReportSchema) },
    }),
    async ({ env: context, req, json }) => {
      const plan = await planPolicy(context, { ...req.valid('query'), document: req.valid('json') })
      return json({ ...report(plan), ...(await impactOf(context, plan.entries)) })
    },
  )
  .openapi(
    route('post', '/policy/apply', {
      summary: 'Apply a document in one transaction',
      longBody: POLICY_BODY,
      request: { query: applicationQuery, body: jsonContent(policyDocumentSchema) },
      responses: { 200: done(applyReportSchema) },
    }),
    async ({ env: context, req, var: { caller } }) => {
      const application = { ...req.valid('query'), document: req.valid('json') }
      return longJson(report(await applyPolicy(context, caller.actor, application)))
    },
  )

function report({ version, entries }: ApplyResult): z.output<typeof applyReportSchema> {
  // Spelled out, since a spread would double each one's size, and there may be one for every rule.
  const notable = entries
    .filter(({ step }) => step !== 'unchanged')
    .map(({ kind, id, written, applied, live, step }) => ({
      kind,
      id,
      written,
      applied: step === 'conflict' ? applied : undefined,
      live,
      step,
    })) as z.output<typeof applyReportSchema>['entries']
  return { policyVersion: version, unchanged: entries.length - notable.length, entries: notable }
}

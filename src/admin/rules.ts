import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import { HoldfastError } from '../errors.ts'
import { checkShape } from '../iceberg/request-body.ts'
import { identifierSchema, roleMembersSchema, ruleFields, ruleSchema } from '../policy/rule-spec.ts'
import { ruleSearchSchema, searchRules } from '../reports/rule-search.ts'
import { deleteRole, deleteRule, saveRole, saveRule, tagOf } from '../rules/edit.ts'
import { operation, Reply } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'

const ruleBody = ruleFields.partial({ id: true })
const roleSchema = z.object({ name: z.string(), members: z.array(z.string()) })

export const ruleOperations = [
  operation({
    method: 'get',
    path: '/rules',
    summary: 'List rules, or those that cover a table',
    openTo: ['policyRead'],
    query: pageQuery.extend(ruleSearchSchema.shape),
    response: pageSchema(ruleFields),
    handle({ context, query }) {
      const rules = searchRules(context.replica.current().policy, query)
      const { items, next } = pageOf(rules, ({ id }) => id, query)
      return { items: items.map(({ stored }) => stored), next }
    },
  }),
  operation({
    method: 'post',
    path: '/rules',
    summary: 'Create a rule',
    body: ruleBody,
    response: ruleFields,
    status: 201,
    async handle({ context, caller, body }) {
      const spec = checkShape(ruleSchema, { id: randomUUID(), ...body }, 'rule')
      return (await saveRule(context, caller.actor, spec, 'create')).rule
    },
  }),
  operation({
    method: 'get',
    path: '/rules/{id}',
    summary: 'Get a rule',
    openTo: ['policyRead'],
    response: ruleFields,
    handle({ context, params: { id = '' } }) {
      const rule = context.replica.current().policy.rules.get(id)
      if (!rule) throw new HoldfastError('not_found', `There is no rule ${id}.`)
      return new Reply(200, rule.stored, { etag: tagOf(rule.stored) })
    },
  }),
  operation({
    method: 'put',
    path: '/rules/{id}',
    summary: 'Replace a rule, or create it with a 201',
    body: ruleBody,
    response: ruleFields,
    async handle({ context, caller, params: { id }, headers, body }) {
      if ((body.id ?? id) !== id)
        throw new HoldfastError('bad_request', 'The id in the body is not the one in the path.')
      const { rule, isNew } = await saveRule(
        context,
        caller.actor,
        checkShape(ruleSchema, { ...body, id }, 'rule'),
        'upsert',
        headers['if-match'],
      )
      return new Reply(isNew ? 201 : 200, rule)
    },
  }),
  operation({
    method: 'delete',
    path: '/rules/{id}',
    summary: 'Delete a rule',
    handle: ({ context, caller, params: { id = '' } }) => deleteRule(context, caller.actor, id),
  }),
  operation({
    method: 'get',
    path: '/roles',
    summary: 'List roles',
    openTo: ['policyRead'],
    query: pageQuery,
    response: pageSchema(roleSchema),
    handle({ context, query }) {
      const roles = [...context.replica.current().policy.roles].map(([name, members]) => ({ name, members }))
      return pageOf(roles, ({ name }) => name, query)
    },
  }),
  operation({
    method: 'put',
    path: '/roles/{name}',
    summary: "Set a role's members",
    body: z.strictObject({ name: z.string().optional(), members: roleMembersSchema }),
    response: roleSchema,
    async handle({ context, caller, params, body: { members } }) {
      const name = checkShape(identifierSchema, params.name, "role's name")
      await saveRole(context, caller.actor, name, members)
      return { name, members }
    },
  }),
  operation({
    method: 'delete',
    path: '/roles/{name}',
    summary: 'Delete a role',
    handle: ({ context, caller, params: { name = '' } }) => deleteRole(context, caller.actor, name),
  }),
]

import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import { badRequest, notFound } from '../errors.ts'
import { checkShape } from '../iceberg/request-body.ts'
import {
  identifierSchema,
  roleMembersSchema,
  ruleFields,
  ruleSchema,
  storedRuleSchema,
} from '../policy/rule-spec.ts'
import { ruleSearchSchema, searchRules } from '../reports/rule-search.ts'
import { warningsAboutRole, warningsAboutRule } from '../reports/warnings.ts'
import { deleteRole, deleteRule, saveRole, saveRule, tagOf } from '../rules/edit.ts'
import { byName, pageOf, pageQuery, pageSchema } from './paging.ts'
import { done, jsonContent, NO_CONTENT, resource, route } from './route.ts'

const warnings = z.array(z.string()).describe('What was saved, but probably does not do what was meant')
// Ignored, so that an answer can be edited and sent back.
const sentBack = { warnings: z.array(z.string()).optional() }

const ruleBody = ruleFields.partial({ id: true }).extend(sentBack)
const savedRuleSchema = storedRuleSchema.extend({ warnings })
const roleSchema = z.object({ name: z.string(), members: z.array(z.string()) })

const roleBody = z.strictObject({ name: z.string().optional(), members: roleMembersSchema, ...sentBack })

export const ruleRoutes = resource()
  .openapi(
    route('get', '/rules', {
      summary: 'List rules, or those that cover a table',
      openTo: ['policyRead'],
      request: { query: pageQuery.extend(ruleSearchSchema.shape) },
      responses: { 200: done(pageSchema(storedRuleSchema)) },
    }),
    ({ env: context, req, json }) => {
      const query = req.valid('query')
      const rules = searchRules(context.replica.current().policy, query)
      const { items, next } = pageOf(rules, ({ id }) => id, query)
      return json({ items: items.map(({ stored }) => stored), next })
    },
  )
  .openapi(
    route('post', '/rules', {
      summary: 'Create a rule',
      request: { body: jsonContent(ruleBody) },
      responses: { 201: done(savedRuleSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const { warnings: _warnings, ...body } = req.valid('json')
      const spec = checkShape(ruleSchema, { id: randomUUID(), ...body }, 'rule')
      const { rule } = await saveRule(context, caller.actor, spec, 'create')
      return json({ ...rule, warnings: await warningsAboutRule(context, spec) }, 201)
    },
  )
  .openapi(
    route('get', '/rules/{id}', {
      summary: 'Get a rule',
      openTo: ['policyRead'],
      responses: { 200: done(storedRuleSchema) },
    }),
    ({ env: context, req, json }) => {
      const id = req.param('id')
      const rule = context.replica.current().policy.rules.get(id)
      if (!rule) throw notFound(`There is no rule ${id}.`)
      return json(rule.stored, 200, { etag: tagOf(rule.stored) })
    },
  )
  .openapi(
    route('put', '/rules/{id}', {
      summary: 'Replace a rule, or create it with a 201',
      request: { body: jsonContent(ruleBody) },
      responses: { 200: done(savedRuleSchema), 201: done(savedRuleSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const id = req.param('id')
      const { warnings: _warnings, ...body } = req.valid('json')
      if ((body.id ?? id) !== id) throw badRequest('The id in the body is not the one in the path.')
      const spec = checkShape(ruleSchema, { ...body, id }, 'rule')
      const before = context.replica.current().policy.rule(id)
      const { rule, isNew } = await saveRule(context, caller.actor, spec, 'upsert', req.header('if-match'))
      return json({ ...rule, warnings: await warningsAboutRule(context, spec, before) }, isNew ? 201 : 200)
    },
  )
  .openapi(
    route('delete', '/rules/{id}', { summary: 'Delete a rule', responses: NO_CONTENT }),
    async ({ env: context, req, body, var: { caller } }) => {
      await deleteRule(context, caller.actor, req.param('id'))
      return body(null, 204)
    },
  )
  .openapi(
    route('get', '/roles', {
      summary: 'List roles',
      openTo: ['policyRead'],
      request: { query: pageQuery },
      responses: { 200: done(pageSchema(roleSchema)) },
    }),
    ({ env: context, req, json }) => {
      const { policy } = context.replica.current()
      const roles = [...policy.roles].map(([name, members]) => ({ name, members: [...members] }))
      return json(pageOf(roles, byName, req.valid('query')))
    },
  )
  .openapi(
    route('put', '/roles/{name}', {
      summary: "Set a role's members",
      request: { body: jsonContent(roleBody) },
      responses: { 200: done(roleSchema.extend({ warnings })) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const { members } = req.valid('json')
      const name = checkShape(identifierSchema, req.param('name'), "role's name")
      await saveRole(context, caller.actor, name, members)
      return json({ name, members, warnings: await warningsAboutRole(context, name, members) })
    },
  )
  .openapi(
    route('delete', '/roles/{name}', { summary: 'Delete a role', responses: NO_CONTENT }),
    async ({ env: context, req, body, var: { caller } }) => {
      await deleteRole(context, caller.actor, req.param('name'))
      return body(null, 204)
    },
  )

import { z } from 'zod'
import { isEnforcedAt } from '../access/enforcement.ts'
import { type Context, upstreamOf } from '../cluster/context.ts'
import { badRequest } from '../errors.ts'
import { type Name, namespaceTarget, tableTarget } from '../policy/names.ts'
import { actionSchema, oneOrMany, subjectSchema } from '../policy/rule-spec.ts'
import { parseNamespaceName, parseTableName, touches } from '../policy/scope/scope.ts'
import { accessSchema, reportAccess } from '../reports/access.ts'
import { explain } from '../reports/explain.ts'
import { explanationSchema } from '../reports/explanation.ts'
import { pointInTime } from '../reports/history.ts'
import { checkRename, renameCheckSchema } from '../reports/rename-check.ts'
import type { Someone } from '../reports/subjects.ts'
import { pageOfMatches, pageQuery, pageSchema } from './paging.ts'
import { commaSeparated, timeOrVersion } from './query-values.ts'
import { done, jsonContent, resource, route } from './route.ts'

const word = z.string().min(1)

const callerFields = {
  user: word.optional(),
  groups: oneOrMany(word).optional().describe("Defaults to a built-in client's own, and otherwise to none"),
  engine: word.optional().describe("Instead of a user: an engine's own token"),
}

const explainAnswerSchema = explanationSchema.extend({
  enforced: z.boolean().describe('False while the catalog is only observed'),
  policyVersion: z.int(),
})

const accessPageSchema = pageSchema(accessSchema).extend({
  restrictions: z.array(z.string()).describe('Every restriction on the table, whomever it is for'),
  policyVersion: z.int(),
})

const questionSchema = z.strictObject({
  ...callerFields,
  table: word.optional(),
  namespace: word.optional(),
  action: actionSchema.default('select'),
  column: word.optional().describe('A column, or the path of a field'),
  via: z.enum(['catalog', 'engine']).optional(),
  at: timeOrVersion.optional(),
})

export const answerRoutes = resource()
  .openapi(
    route('post', '/explain', {
      summary: 'Say whether someone may do something, and which rules decide',
      openTo: ['policyRead'],
      request: { body: jsonContent(questionSchema) },
      responses: { 200: done(explainAnswerSchema) },
    }),
    async ({ env: context, req, json }) => {
      const body = req.valid('json')
      const { table, namespace, action, column, via, at } = body
      const someone = someoneIn(body)
      if (!someone) throw badRequest('Give a user, groups or an engine.')
      if ((table === undefined) === (namespace === undefined))
        throw badRequest('Give exactly one of table and namespace.')
      if (column && action !== 'select') throw badRequest('A column goes only with select.')
      const target = table
        ? tableTarget(served(context, parseTableName(table)))
        : namespaceTarget(served(context, parseNamespaceName(namespace ?? '')))
      const point = await pointInTime(context, at, ({ scope }) => touches(scope, target))
      return json({
        ...explain(context.config, point, { ...someone, action, target, column, via }),
        enforced: isEnforcedAt(context.config, target.name),
        policyVersion: point.version,
      })
    },
  )
  .openapi(
    route('get', '/access', {
      summary: 'List who may read a table or column, or what a subject may read',
      openTo: ['policyRead'],
      request: {
        query: pageQuery.extend({
          table: word.optional(),
          column: word.optional(),
          subject: subjectSchema.optional(),
          groups: commaSeparated(word).optional().describe("The subject's groups, with commas between"),
          at: timeOrVersion.optional(),
        }),
      },
      responses: { 200: done(accessPageSchema) },
    }),
    async ({ env: context, req, json }) => {
      const query = req.valid('query')
      const { table, subject, column, at } = query
      const about = table
        ? { table: served(context, parseTableName(table)), subject }
        : subject && { subject }
      if (!about) throw badRequest('Give a table, a subject or both.')
      if (query.groups && !subject) throw badRequest('Groups go only with a subject.')
      const report = await reportAccess(context, { ...about, column, groups: query.groups, at })
      const { candidates, decide, restrictions, policyVersion } = report
      const page = pageOfMatches(candidates, ({ key }) => key, decide, query)
      return json({ ...page, restrictions: [...restrictions], policyVersion })
    },
  )
  .openapi(
    route('post', '/renames/check', {
      summary: 'Show what a rename would carry, or why it would be refused',
      openTo: ['policyRead'],
      request: { body: jsonContent(z.strictObject({ from: word, to: word, ...callerFields })) },
      responses: { 200: done(renameCheckSchema) },
    }),
    async ({ env: context, req, json }) => {
      const body = req.valid('json')
      const from = served(context, parseTableName(body.from))
      const to = served(context, parseTableName(body.to))
      return json(await checkRename(context, { from, to, by: someoneIn(body) }))
    },
  )

function someoneIn({
  user,
  groups,
  engine,
}: z.output<z.ZodObject<typeof callerFields>>): Someone | undefined {
  if (engine && (user || groups?.length)) {
    throw badRequest("An engine's own token has no user or groups. For its users, set via to engine.")
  }
  if (engine) return { subject: `engine:${engine}` }
  if (user) return { subject: `user:${user}`, groups }
  return groups?.[0] ? { subject: `group:${groups[0]}`, groups } : undefined
}

/** A mistyped catalog would otherwise read as "nobody has access". */
const served = (context: Context, name: Name): Name => [
  upstreamOf(context, name).config.name,
  ...name.slice(1),
]

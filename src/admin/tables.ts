import { z } from 'zod'
import type { Caller } from '../auth/authenticate.ts'
import type { Context } from '../cluster/context.ts'
import { resolve } from '../policy/resolve.ts'
import { parseTableName } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'
import { matcher } from '../policy/table/unreconciled.ts'
import { adoptTable } from '../reconcile/adopt.ts'
import { releaseTable } from '../reconcile/release.ts'
import { restoreTable } from '../reconcile/restore.ts'
import { labelTable } from '../tables/label.ts'
import { requireRecord } from '../tables/records.ts'
import { recordOf } from '../validation.ts'
import { mayUse } from './access.ts'
import { pageSchema } from './paging.ts'
import { done, jsonContent, resource, route } from './route.ts'
import { listTables, tablesQuery } from './table-list.ts'
import { tableSchema, viewOfTable } from './table-view.ts'

const MOST_TAGS = 100
const label = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,255}$/u, 'must be 1 to 255 characters, and have no control character')
const tags = z.array(label).max(MOST_TAGS)

const ONLY_LABELS = 'Only labels were searched: the tags that rules give need access.policyRead.'

const tablesPageSchema = pageSchema(tableSchema).extend({
  note: z.string().optional().describe('What a search by tag left out for the caller'),
})

const labelsSchema = z.strictObject({
  owner: label.nullable().optional(),
  tags: tags.optional(),
  columnTags: recordOf(z.string(), tags).optional(),
})

export const tableRoutes = resource()
  .openapi(
    route('get', '/tables', {
      summary: 'List tables and views, by name',
      openTo: ['catalogRead'],
      request: { query: tablesQuery },
      responses: { 200: done(tablesPageSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const query = req.valid('query')
      const readsPolicy = mayUse(context, caller, 'policyRead')
      const { items, next } = await listTables(context, query, readsPolicy)
      const note = query.tag && !readsPolicy ? ONLY_LABELS : undefined
      return json({ items: items.map(viewer(context, caller)), next, note })
    },
  )
  .openapi(
    route('get', '/tables/{id}', {
      summary: 'Get a table, a view or a tombstone',
      openTo: ['catalogRead'],
      responses: { 200: done(tableSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const table = await requireRecord(context, req.param('id'))
      return json(viewer(context, caller)(table))
    },
  )
  .openapi(
    route('patch', '/tables/{id}', {
      summary: "Set a table's owner, its tags or the tags of some columns or fields",
      request: { body: jsonContent(labelsSchema) },
      responses: { 200: done(tableSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const table = await labelTable(context, caller.actor, req.param('id'), req.valid('json'))
      return json(viewer(context, caller)(table))
    },
  )
  .openapi(
    route('post', '/tables/{id}/adopt', {
      summary: 'Say that this table now has another name, and carry its rules there',
      request: { body: jsonContent(z.strictObject({ as: z.string(), force: z.boolean().default(false) })) },
      responses: { 200: done(tableSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const body = req.valid('json')
      const table = await adoptTable(context, caller.actor, req.param('id'), parseTableName(body.as), body)
      return json(viewer(context, caller)(table))
    },
  )
  .openapi(
    route('post', '/tables/{id}/release', {
      summary: 'End a quarantine or dismiss a suggestion, carrying nothing',
      responses: { 200: done(tableSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) =>
      json(await releaseTable(context, caller.actor, req.param('id')).then(viewer(context, caller))),
  )
  .openapi(
    route('post', '/tables/{id}/restore', {
      summary: "Copy a tombstone's owner and tags to a table and, if asked, its allows",
      request: { body: jsonContent(z.strictObject({ to: z.string(), grants: z.boolean().default(false) })) },
      responses: { 200: done(tableSchema) },
    }),
    async ({ env: context, req, json, var: { caller } }) => {
      const body = req.valid('json')
      const table = await restoreTable(context, caller.actor, req.param('id'), parseTableName(body.to), body)
      return json(viewer(context, caller)(table))
    },
  )

function viewer(context: Context, caller: Caller) {
  const snapshot = context.replica.current()
  const matchesOf = matcher(snapshot)
  const readsPolicy = mayUse(context, caller, 'policyRead')
  return (table: Table) =>
    viewOfTable(table, matchesOf(table), readsPolicy ? resolve(snapshot, table) : undefined)
}

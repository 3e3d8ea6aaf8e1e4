import { z } from 'zod'
import { catalogOf, fold, formatName, keyOf } from '../policy/names.ts'
import { parseTableName } from '../policy/scope/scope.ts'
import type { Table } from '../policy/table/tables.ts'
import { isUnreconciled, matcher } from '../policy/table/unreconciled.ts'
import { adoptTable } from '../reconcile/adopt.ts'
import { releaseTable } from '../reconcile/release.ts'
import { restoreTable } from '../reconcile/restore.ts'
import { labelTable } from '../tables/label.ts'
import { tableById } from '../tables/records.ts'
import { catalogOperations } from './catalogs.ts'
import { type Input, mayUse, operation } from './operation.ts'
import { pageOf, pageQuery, pageSchema } from './paging.ts'
import { TABLE_STATES, tableSchema, viewOfTable } from './table-view.ts'

const MOST_TAGS = 100
const label = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,255}$/u, 'must be 1 to 255 characters, and have no control character')
const tags = z.array(label).max(MOST_TAGS)

const tablesQuery = pageQuery.extend({
  state: z
    .enum([...TABLE_STATES, 'unreconciled', 'all'])
    .optional()
    .describe('Without it, every table that is not deleted'),
  catalog: z.string().optional(),
  name: z.string().optional().describe('One name, in any case'),
  search: z.string().optional().describe('Part of a name, in any case'),
})

export const tableOperations = [
  operation({
    method: 'get',
    path: '/tables',
    summary: 'List tables and views, by name',
    openTo: ['catalogRead'],
    query: tablesQuery,
    response: pageSchema(tableSchema),
    handle(input) {
      const wanted = [...input.context.replica.current().tables.all()].filter(filterOf(input.query))
      const { items, next } = pageOf(wanted, ({ name, id }) => `${keyOf(name)}\n${id}`, input.query)
      return { items: items.map(viewer(input)), next }
    },
  }),
  operation({
    method: 'get',
    path: '/tables/{id}',
    summary: 'Get a table, a view or a tombstone',
    openTo: ['catalogRead'],
    response: tableSchema,
    handle: (input) => viewer(input)(tableById(input.context.replica.current(), input.params.id ?? '')),
  }),
  operation({
    method: 'patch',
    path: '/tables/{id}',
    summary: "Set a table's owner, its tags or the tags of some columns",
    body: z.strictObject({
      owner: label.nullable().optional(),
      tags: tags.optional(),
      columnTags: z.record(z.string(), tags).optional(),
    }),
    response: tableSchema,
    handle: ({ context, caller, params: { id = '' }, body }) =>
      labelTable(context, caller.actor, id, body).then(viewer({ context, caller })),
  }),
  operation({
    method: 'post',
    path: '/tables/{id}/adopt',
    summary: 'Say that this table now has another name, and carry its rules there',
    body: z.strictObject({ as: z.string(), force: z.boolean().default(false) }),
    response: tableSchema,
    handle: ({ context, caller, params: { id = '' }, body }) =>
      adoptTable(context, caller.actor, id, parseTableName(body.as), body).then(viewer({ context, caller })),
  }),
  operation({
    method: 'post',
    path: '/tables/{id}/release',
    summary: 'End a quarantine or dismiss a suggestion, carrying nothing',
    response: tableSchema,
    handle: ({ context, caller, params: { id = '' } }) =>
      releaseTable(context, caller.actor, id).then(viewer({ context, caller })),
  }),
  operation({
    method: 'post',
    path: '/tables/{id}/restore',
    summary: "Copy a tombstone's owner and tags to a table and, if asked, its allows",
    body: z.strictObject({ to: z.string(), grants: z.boolean().default(false) }),
    response: tableSchema,
    handle: ({ context, caller, params: { id = '' }, body }) =>
      restoreTable(context, caller.actor, id, parseTableName(body.to), body).then(
        viewer({ context, caller }),
      ),
  }),
  ...catalogOperations,
]

function filterOf({ state, catalog, name, search }: z.output<typeof tablesQuery>): (table: Table) => boolean {
  const key = name === undefined ? undefined : keyOf(parseTableName(name))
  const hasState = (table: Table) => {
    if (state === 'unreconciled') return isUnreconciled(table)
    return state === 'all' || (state ? table.state === state : table.state !== 'deleted')
  }
  return (table) =>
    hasState(table) &&
    (!catalog || fold(catalogOf(table.name)) === fold(catalog)) &&
    (!key || keyOf(table.name) === key) &&
    (!search || fold(formatName(table.name)).includes(fold(search)))
}

function viewer({ context, caller }: Pick<Input<unknown, unknown>, 'context' | 'caller'>) {
  const matchesOf = matcher(context.replica.current())
  const readsPolicy = mayUse(context, caller, 'policyRead')
  return (table: Table) => viewOfTable(table, matchesOf(table), readsPolicy)
}

import { ok, tablePath } from './client.ts'
import { recordAt } from './identity.ts'
import { leavesOf } from './nested-schemas.ts'
import { selectOf, shownOf } from './time-travel.ts'

/** A namespace that `eve` may read, but for a hash of the columns tagged `pii` and a deny of the tables tagged `secret`. */
export async function guardedNamespace(lab, ...tables) {
  const ns = await lab.namespace(...tables)
  const common = { namespace: `lake.${ns}`, to: 'user:eve' }
  await lab.rule({ ...common, allow: 'all' })
  await lab.rule({ ...common, mask: 'hash', columnTags: 'pii' })
  await lab.rule({ ...common, deny: 'select', tableTags: 'secret' })
  return ns
}

/** Sets tags on the record of a table or view. */
export async function patch(lab, name, labels, kind = 'table') {
  await ok(lab.etl.load(name, kind))
  return lab.admin.api('PATCH', `/tables/${(await recordAt(lab, name)).id}`, labels)
}

/** The two ways to give a tag to a table or, with `column`, to a column or field. */
export const WAYS_TO_TAG = [
  [
    'a rule',
    (lab, name, tag, column = undefined) => lab.rule({ tag, table: `lake.${name}`, columns: column }),
  ],
  [
    'a PATCH',
    (lab, name, tag, column = undefined, kind = 'table') =>
      ok(patch(lab, name, column ? { columnTags: { [column]: [tag] } } : { tags: [tag] }, kind)),
  ],
]

/** The columns that a `plan` engine would mask for `eve`, or why she gets nothing. */
export async function maskedIn(lab, name) {
  const { body, error } = await lab.eve.post(`${tablePath(name)}/auth`, { select: [] })
  return error?.reason ?? Object.keys(body.columnMasking ?? {}).sort()
}

/** The ids of the values that no snapshot shows to `eve` as they are stored. */
export async function hiddenIn(lab, name) {
  const schemas = (await ok(lab.etl.load(name))).body.metadata.schemas.map(({ fields }) => fields)
  const select = selectOf(lab.context.ledger.snapshot, ['lake', ...name.split('.')])
  const shown = schemas.flatMap((schema) => shownOf(select, schema))
  return [...new Set(leavesOf(schemas.flat()))].filter((id) => !shown.includes(id)).sort((a, b) => a - b)
}

/** The tag rules on a name, as `pii on email` or `secret`. */
export const tagRulesOn = async (lab, name) =>
  (await lab.rulesOn(name))
    .filter(({ tag }) => tag)
    .map(({ tag, columns }) => (columns ? `${tag} on ${columns}` : `${tag}`))
    .sort()

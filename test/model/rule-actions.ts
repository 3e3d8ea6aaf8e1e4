// What an admin can do to the rules and tags. See actions.ts for the shape of an action.
import { ok } from '../support/client.ts'
import { recordAt } from '../support/identity.ts'
import { unique } from '../support/lab.ts'
import { look, withNested } from './catalog.ts'

/** The tags that `allowEveryone` restricts by. */
const TAGS = { deny: 'secret', mask: 'pii' }
const EXPIRIES = { past: '2001-01-01T00:00:00Z', future: '2999-01-01T00:00:00Z' }

function specOf(kind, way, columns) {
  if (way.startsWith('tag')) return { tag: TAGS[kind], columns, types: way === 'tag' ? undefined : 'string' }
  if (kind === 'deny') return { deny: 'select', to: 'user:carl' }
  if (kind === 'mask') return { mask: way === 'nullify' ? way : 'hash', columns, to: 'user:eve' }
  return { filter: `${columns} ${way === 'attribute' ? 'IN user.regions' : "= 'eu'"}`, to: 'user:eve' }
}

async function label(replica, { kind, name, uuid }, tag, column) {
  await replica.etl.load(name, kind)
  const record = await recordAt(replica, name)
  if (record?.fingerprint !== uuid) return { status: 404 }
  const labels = column ? { columnTags: { [column]: [tag] } } : { tags: [tag] }
  return replica.admin.api('PATCH', `/tables/${record.id}`, labels)
}

/** `way` is `rule`, `nullify`, `attribute`, `tag`, `tag by type` or `patch`. */
export function restrict(table, kind, column = undefined, way = 'rule') {
  const path = kind === 'deny' ? undefined : column.name
  const tag = way.startsWith('tag') || way === 'patch' ? TAGS[kind] : undefined
  return {
    label: `${kind} by ${way} on ${table.name}${path ? ` column ${path}` : ''}`,
    async run(replica, { direct }) {
      const [id, { name, uuid }] = [unique(kind), table]
      const response = await (way === 'patch'
        ? label(replica, table, tag, path)
        : replica.admin.api('POST', '/rules', { id, table: `lake.${name}`, ...specOf(kind, way, path) }))
      if (response.status >= 300) return response
      // During another change, the table or its column may have left the name already.
      const found = await look(direct, name, table.kind)
      const { id: field, root } = withNested(found?.fields ?? []).find((each) => each.name === path) ?? {}
      if (found?.uuid === uuid && (kind === 'deny' || field))
        table.restrictions.push({ id, kind, tag, field, root })
      return response
    },
  }
}

/** `expiry` is `past` or `future`. An allow that has expired grants nothing, wherever it is carried. */
export function grant(table, expiry = undefined) {
  return {
    label: `allow on ${table.name}${expiry ? ` that expires in the ${expiry}` : ''}`,
    async run({ admin, ada }, { model }) {
      if (expiry !== 'past') for (const covered of model.inAnyCaseAt(table.name)) covered.wasGranted = true
      const rule = { allow: 'select', table: `lake.${table.name}`, to: 'user:ada', expires: EXPIRIES[expiry] }
      const response = await admin.api('POST', '/rules', rule)
      table.mustRead ||= (await look(ada, table.name, table.kind))?.uuid === table.uuid
      return response
    },
  }
}

export function lift(restriction) {
  const { id, tag } = restriction
  return {
    label: `lift ${tag ?? id}`,
    async run(replica, { model, names }) {
      const { admin } = replica
      model.lift(restriction)
      const isLifted = (rule) =>
        tag
          ? rule.tag?.includes(tag) && names.includes(rule.table.slice('lake.'.length))
          : (rule.copiedFrom ?? rule.id) === id
      const { rules } = (await ok(admin.api('GET', '/policy'))).body
      for (const rule of rules.filter(isLifted))
        await admin.api('DELETE', `/rules/${encodeURIComponent(rule.id)}`)
      for (const { name, fields } of tag ? model.present : []) {
        const columnTags = Object.fromEntries(withNested(fields).map((field) => [field.name, []]))
        const record = await recordAt(replica, name)
        if (record)
          await admin.api('PATCH', `/tables/${record.id}`, tag === TAGS.deny ? { tags: [] } : { columnTags })
      }
      return { status: 204 }
    },
  }
}

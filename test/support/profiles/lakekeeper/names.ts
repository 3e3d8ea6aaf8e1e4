import { SEPARATOR } from '../calls.ts'

// ICU's strength 2, as Postgres has it in `und-u-ks-level2`.
const { compare } = new Intl.Collator('en', { sensitivity: 'accent' })

const storedAs = (given, stored) => stored.find((each) => compare(each, given) === 0) ?? given

/** Reads each name in a request as the stored name that it equals under the collation. */
export async function collatedNames(call, next) {
  async function namespaceOf(given) {
    const levels = []
    for (const level of given) {
      const query = levels.length > 0 ? { parent: levels.join(SEPARATOR) } : {}
      const { namespaces = [] } = (await next({ operation: 'listNamespaces', query })).body
      levels.push(
        storedAs(
          level,
          namespaces.map((each) => each.at(-1)),
        ),
      )
    }
    return levels
  }
  async function identifierOf(given) {
    const namespace = await namespaceOf(given.namespace)
    const lists = await Promise.all(
      ['listTables', 'listViews'].map((operation) => next({ operation, namespace })),
    )
    const names = lists.flatMap(({ body }) => body.identifiers ?? []).map(({ name }) => name)
    return { namespace, name: storedAs(given.name, names) }
  }

  const { namespace, name, query, body } = call
  const withBody = (changes) => ({ ...call, body: { ...body, ...changes } })
  if (name) return next({ ...call, ...(await identifierOf(call)) })
  if (namespace && body?.name) {
    const stored = await identifierOf({ namespace, name: body.name })
    return next({ ...withBody({ name: stored.name }), namespace: stored.namespace })
  }
  if (namespace) return next({ ...call, namespace: await namespaceOf(namespace) })
  if (body?.namespace) return next(withBody({ namespace: await namespaceOf(body.namespace) }))
  if (body?.source) {
    const [source, destination] = await Promise.all([body.source, body.destination].map(identifierOf))
    return next(withBody({ source, destination }))
  }
  if (query.parent) {
    const parent = (await namespaceOf(query.parent.split(SEPARATOR))).join(SEPARATOR)
    return next({ ...call, query: { ...query, parent } })
  }
  return next(call)
}

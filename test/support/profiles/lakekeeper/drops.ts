import { randomBytes } from 'node:crypto'
import { SEPARATOR } from '../calls.ts'
import { refusal } from '../profile.ts'

const dotted = ({ namespace, name }) => [...namespace, name].join('.')

/** Soft and recursive drops, and the tables that no Iceberg list shows. Names are `namespace.table`. */
export function drops(warehouse) {
  // A soft-deleted table waits in a namespace that the profile does not list. Its entry is its undrop.
  const bin = [`bin_${randomBytes(4).toString('hex')}`, 'deleted']
  const softDeleted = new Map()
  const generic = new Set()

  async function dropSoftly({ namespace, name }, next) {
    const place = { namespace, name }
    const hidden = { namespace: bin, name: randomBytes(8).toString('hex') }
    const move = (source, destination) => next({ operation: 'renameTable', body: { source, destination } })
    await next({ operation: 'createNamespace', body: { namespace: bin } })
    const answer = await move(place, hidden)
    if (answer.status === 204) softDeleted.set(dotted(place), () => move(hidden, place))
    return answer
  }

  async function dropTree(namespace, next) {
    const { body } = await next({ operation: 'listNamespaces', query: { parent: namespace.join(SEPARATOR) } })
    for (const child of body.namespaces ?? []) await dropTree(child, next)
    for (const kind of ['Table', 'View']) {
      const { identifiers = [] } = (await next({ operation: `list${kind}s`, namespace })).body
      for (const each of identifiers) await next({ operation: `drop${kind}`, ...each })
    }
    return next({ operation: 'dropNamespace', namespace })
  }

  async function dropNamespace(call, next) {
    const [isRecursive, isForced] = [call.query.recursive === 'true', call.query.force === 'true']
    const inside = (tables) =>
      [...tables.keys()].filter((name) => name.startsWith(`${call.namespace.join('.')}.`))
    if (isRecursive && warehouse.dropsSoftly && !isForced)
      return refusal(400, 'NamespaceDeleteNotAllowed', 'Cannot recursively delete without the force flag')
    if ((!isRecursive && inside(generic).length > 0) || (!isForced && inside(softDeleted).length > 0))
      return refusal(409, 'NamespaceNotEmptyException', 'Namespace is not empty')
    const answer = await (isRecursive ? dropTree(call.namespace, next) : next(call))
    if (answer.status === 204)
      for (const tables of [generic, softDeleted]) for (const name of inside(tables)) tables.delete(name)
    return answer
  }

  return {
    layer(call, next) {
      if (call.operation === 'dropNamespace') return dropNamespace(call, next)
      const isSoft = call.operation === 'dropTable' && warehouse.dropsSoftly && call.query.force !== 'true'
      return isSoft ? dropSoftly(call, next) : next(call)
    },
    addGenericTable: (name) => void generic.add(name),
    /** Whether a generic or soft-deleted table still exists. */
    keeps: (name) => generic.has(name) || softDeleted.has(name),
    async undrop(name) {
      await softDeleted.get(name)()
      softDeleted.delete(name)
    },
  }
}

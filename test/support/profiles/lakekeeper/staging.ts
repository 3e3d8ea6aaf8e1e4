import { refusal } from '../profile.ts'

export const keyOf = ({ namespace, name }) => JSON.stringify([namespace, name])

/**
 * A staged create is stored. No list or load shows it, but it keeps views and renames from its name, and the
 * next create there replaces it.
 */
export const storedStaging =
  ({ staged }) =>
  async (call, next) => {
    const { operation, namespace, body } = call
    const key = keyOf(body?.destination ?? { namespace, name: call.name ?? body?.name })
    if (staged.has(key) && ['createView', 'renameTable', 'renameView'].includes(operation))
      return refusal(409, 'AlreadyExistsException', 'A table or view with that name already exists')

    const assigned = body?.updates?.find?.(({ action }) => action === 'assign-uuid')
    if (staged.has(key) && assigned && assigned.uuid !== staged.get(key)['table-uuid'])
      return refusal(400, 'AssignUuidNotAllowed', 'Cannot assign a new UUID')

    const answer = await next(call)
    if (answer.status !== 200) return answer
    if (body?.['stage-create']) staged.set(key, answer.body.metadata)
    else if (operation === 'createTable' || operation === 'updateTable') staged.delete(key)
    return answer
  }

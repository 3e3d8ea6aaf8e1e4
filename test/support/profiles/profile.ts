// A profile plays a catalog that cannot be run here, by changing what the reference catalog is asked and says.
// Answers are parsed, which rounds snapshot ids, so profiles are for tests of names and not of data.
import { readCall, writeCall } from './calls.ts'

export const refusal = (code, type, message) => ({ status: code, body: { error: { code, type, message } } })

/** The same answer, with the body that `edit` makes if it was a success. */
export const edited = (answer, edit) =>
  answer.status === 200 ? { ...answer, body: edit(answer.body) } : answer

/**
 * Each of the `layers`, outermost first, is `(call, next) => answer`. `settings` are what Holdfast's
 * configuration needs for this catalog.
 */
export function createProfile({ base = '', prefix = '', settings = {}, layers }) {
  const profile = {
    base,
    prefix,
    settings,
    /** The top-level namespaces that were made through this profile. */
    namespaces: new Set(),
    get clientOptions() {
      return { prefix: profile.prefix, headers: settings.headers }
    },
    async answer(request, send) {
      const handle = [...layers, ownNamespaces(profile.namespaces)].reduceRight(
        (next, layer) => (call) => layer(call, next),
        (call) => askReference(call, send),
      )
      const { status, body } = await handle(readCall(request, profile.prefix))
      return { status, body: JSON.stringify(body) ?? '' }
    },
  }
  return profile
}

async function askReference(call, send) {
  if (!call.operation) return refusal(404, 'NotFoundException', `No route for ${call.path}`)
  const { status, body } = await send(writeCall(call))
  // The reference catalog answers an empty 200 where the spec, and every other catalog, has 204.
  return body ? { status, body: JSON.parse(body) } : { status: status === 200 ? 204 : status }
}

/** The reference catalog is shared between tests, so a profile lists only what was made through it. */
const ownNamespaces = (own) => async (call, next) => {
  const { operation, query, namespace = call.body?.namespace } = call
  if (operation === 'listNamespaces' && !query?.parent)
    return { status: 200, body: { namespaces: [...own].map((name) => [name]) } }
  const answer = await next(call)
  if (answer.status < 300 && namespace?.length === 1) {
    if (operation === 'createNamespace') own.add(namespace[0])
    if (operation === 'dropNamespace') own.delete(namespace[0])
  }
  return answer
}

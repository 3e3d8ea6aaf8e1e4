// What the catalog's API offers, from its configuration and from reads.
import { isSuccess } from '../../iceberg/answer.ts'
import { formatName, leafOf } from '../../policy/names.ts'
import { isUnsupported } from '../../upstream/dialect.ts'
import { listOfKind } from '../../upstream/list.ts'
import { probeCollation, takesPrefix } from '../../upstream/probes.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import { described, limit, ok, unknown } from './result.ts'
import type { Sample } from './sample.ts'

const NO_NAMESPACE = unknown('The catalog has no namespace to ask about.')
const TRY_WRITE = 'Run again with --write NAMESPACE to find out.'

export const featureChecks = (upstream: Upstream, { namespaces, namespaces: [first] }: Sample) => ({
  async prefix() {
    const { prefix } = await upstream.dialect()
    const served = prefix
      ? `the prefix ${decodeURIComponent(prefix)}`
      : 'what the catalog serves without a prefix'
    if (!(await takesPrefix(upstream))) return ok(`Holdfast serves ${served}.`)
    return limit(
      `Holdfast serves only ${served}, and refuses a client that sets another. For another branch or bucket, add a catalog with that prefix.`,
      'Transparent',
    )
  },

  async spellings() {
    if ((await upstream.dialect()).hasTableReferences)
      return limit(
        'The catalog reads t@branch and t#commit as t. Holdfast refuses such names.',
        'Transparent',
      )
    const collates = await probeCollation(upstream)
    if (collates === undefined)
      return unknown(
        'The catalog does not show whether it compares names by a collation, so Holdfast acts as if it did.',
      )
    if (!collates) return ok('The catalog does not compare names by a collation.')
    return limit(
      'The catalog compares names by a collation. Clients must spell them as it lists them, in any case.',
      'Transparent',
    )
  },

  async 'dotted namespaces'() {
    const dotted = namespaces.find((name) => leafOf(name).includes('.'))
    if (!dotted || upstream.config.dottedNamespaces)
      return ok(dotted ? 'They are accepted.' : 'None was found.')
    return limit(
      `Holdfast refuses ${formatName(dotted)} until it is told that the catalog keeps dots apart from levels.`,
      'Transparent',
      { dottedNamespaces: true },
    )
  },

  async 'nested namespaces'() {
    if (!first) return NO_NAMESPACE
    const request = { segments: ['namespaces'], query: { parent: leafOf(first) } }
    const answer = await upstream.send({ ...request, method: 'GET', identity: 'service' })
    if (isSuccess(answer)) return ok('The catalog takes a parent in its list of namespaces.')
    if (answer.status === 403 || !(answer.status === 404 || isUnsupported(answer)))
      throw upstream.unexpected(answer, `the namespaces in ${formatName(first)}`)
    return limit(
      `A list below a namespace answers ${described(answer)}, so Holdfast takes the catalog for flat.`,
    )
  },

  async views() {
    if (!first) return NO_NAMESPACE
    if (await listOfKind(upstream, first, 'view', 1)) return ok('Holdfast can list them.')
    return limit(
      'The catalog has none, or does not show them to serviceAuth. Reconciliation will find only tables.',
    )
  },

  async renames() {
    const { endpoints } = await upstream.dialect()
    if (endpoints.length === 0) return unknown(`The catalog does not declare its routes. ${TRY_WRITE}`)
    return endpoints.some((endpoint) => endpoint.endsWith('/tables/rename'))
      ? ok('The catalog declares them.')
      : limit('The catalog does not declare them.')
  },

  async 'recursive drops'() {
    if (upstream.config.recursiveDrop === 'emulate') return ok('Holdfast drops each table itself.')
    // Trying it would take a namespace. Lakekeeper is the one catalog known to have it, and the one known to collate.
    if (await probeCollation(upstream))
      return unknown('They are passed on, and need drop on every name that the namespace could hold.')
    return {
      ...unknown('They are not tried. Only Lakekeeper is known to have them, and Holdfast can emulate them.'),
      settings: { recursiveDrop: 'emulate' },
    }
  },

  async 'misplaced tables'() {
    if ((await upstream.dialect()).dropKeepsFiles)
      return ok("One that the catalog puts among another's files is dropped again, without its files.")
    return limit(
      "The catalog may delete a dropped table's folder, so one that it puts among another's files is quarantined, not dropped.",
      'All or nothing',
    )
  },
})

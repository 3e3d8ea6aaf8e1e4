import { type Resource, targetOf } from '../access/requester.ts'
import { HoldfastError } from '../errors.ts'
import { titleOf, upstreamSpelling } from '../iceberg/names.ts'
import { findFacts, namespaceExists } from '../upstream/fetch.ts'
import type { Call } from './call.ts'

/**
 * Jobs call "create if not exists" on what an admin made for them, and go on only after a 409. That tells a caller
 * who may describe the name nothing new.
 */
export async function requireCreate({ requester, upstream }: Call, resource: Resource): Promise<void> {
  try {
    requester.require('create', resource)
  } catch (error) {
    if (!requester.may('describe', targetOf(resource))) throw error
    const load =
      resource.kind === 'namespace' ? namespaceExists(upstream, resource.name) : findFacts(upstream, resource)
    if (!(await load.catch(() => false))) throw error
    throw new HoldfastError(
      'already_exists',
      `${titleOf(resource.kind)} already exists: ${upstreamSpelling(resource.name)}`,
    )
  }
}

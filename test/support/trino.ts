import { afterAll, beforeAll } from 'vitest'
import { LOCAL_STORAGE, startTrino } from '../../peers/trino.ts'
import { ok } from './client.ts'
import { engineFiles } from './engine-files.ts'
import { PEOPLE } from './lab.ts'

/** An entry for a lab's `engines`. `kind` is `opa` or `ranger`. Trino calls the lab's catalog `iceberg`. */
export const trinoEngine = (kind, overrides = {}) => ({
  name: 'trino',
  kind,
  identity: { client: 'trino' },
  secret: 'feed-secret',
  catalogs: { iceberg: 'lake' },
  ...overrides,
})

/** Real Trino, configured by `holdfast engines config`. Its users are the lab's `PEOPLE`, with their groups. */
export async function startLabTrino(
  lab,
  moreFiles = {},
  { secretsInEnvironment = false, moreUsers = {} } = {},
) {
  const files = secretsInEnvironment
    ? (await ok(lab.admin.api('GET', `/engines/trino/config?url=${lab.url}`))).body.files
    : await engineFiles(lab, 'trino')
  const env = { HOLDFAST_FEED_SECRET: 'feed-secret', HOLDFAST_ENGINE_CREDENTIAL: 'trino:trino-secret' }
  for (const path of Object.keys(files)) if (path.startsWith('etc/catalog/')) files[path] += LOCAL_STORAGE
  return startTrino({ files: { ...files, ...moreFiles }, env, groups: { ...PEOPLE, ...moreUsers } })
}

/** One Trino for the enclosing file or `describe`, which may reach the whole catalog. Call it after `useLab`. */
export function useTrino(lab, moreFiles = {}, moreUsers = {}) {
  const trino = {
    start: async (options = {}) =>
      void Object.assign(trino, await startLabTrino(lab, moreFiles, { moreUsers, ...options })),
  }
  beforeAll(async () => {
    await lab.rule({ id: 'trino-reaches-the-lake', allow: 'all', namespace: 'lake', to: 'engine:trino' })
    await trino.start()
  })
  afterAll(() => trino.stop?.())
  return trino
}

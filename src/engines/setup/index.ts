import { isHashedSecret } from '../../auth/secrets.ts'
import type { Config } from '../../config/config.ts'
import { badRequest, findNamed } from '../../errors.ts'
import type { ConfigFiles } from './files.ts'
import { sparkFiles } from './spark.ts'
import { starrocksFiles } from './starrocks.ts'
import { trinoFiles } from './trino.ts'

const WRITERS = { trino: trinoFiles, spark: sparkFiles, starrocks: starrocksFiles }

/** An engine's own configuration. A secret that is withheld or hashed is left to an environment variable. */
export function engineFiles(
  { engines, auth }: Config,
  name: string,
  { url, withSecrets }: { url: string; withSecrets: boolean },
): ConfigFiles {
  const engine = findNamed(engines, name, 'engine')
  if (engine.kind === 'plan') {
    throw badRequest(
      `${name} is a plan engine, which has no feed to configure: it needs only the catalog's URL and its user's token.`,
    )
  }
  const usable = (secrets: readonly string[] = []) =>
    withSecrets ? secrets.find((secret) => !isHashedSecret(secret)) : undefined
  const client = auth.clients.find(({ id }) => !engine.identity?.iss && id === engine.identity?.client)
  const clientSecret = usable(client?.secret)
  return WRITERS[engine.dialect]({
    engine,
    url: url.replace(/\/+$/, ''),
    catalogs: Object.entries(engine.catalogs).map(([theirs, warehouse]) => ({ name: theirs, warehouse })),
    secret: usable(engine.secret),
    credential: client && clientSecret ? { id: client.id, secret: clientSecret } : undefined,
  })
}

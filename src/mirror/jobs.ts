import { and, eq, isNull, or, sql } from 'drizzle-orm'
import type { Context, Job } from '../cluster/context.ts'
import type { MirrorConfig } from '../config/mirrors.ts'
import { HoldfastError } from '../errors.ts'
import { updateIf } from '../store/bulk.ts'
import { readReplicas } from '../store/replicas.ts'
import { mirrorPolicies, mirrors } from '../store/schema/mirrors.ts'
import { retireUnconfigured, TICK_MS } from './retire.ts'
import { named, newestTableOf, retranslate, syncMirror, touch } from './sync.ts'

export const mirrorJobs = ({ config }: Context): Job[] => [
  ...config.mirrors.flatMap((mirror) => [reader(mirror), refresher(mirror)]),
  { name: 'retired mirrors', everyMs: config.replicas.lease, run: retireUnconfigured },
]

/** Of all the replicas, the one that moves `attemptedAt` on does the read. */
function reader(mirror: MirrorConfig): Job {
  let isFirst = true
  return {
    name: `mirror ${mirror.name}`,
    everyMs: Math.min(mirror.every, TICK_MS),
    async run(context) {
      const { seenAt: now, attemptedAt } = await touch(context, mirror.name)
      if (!isFirst && attemptedAt !== null && now - attemptedAt < mirror.every) return
      isFirst = false
      const isAsSeen =
        attemptedAt === null ? isNull(mirrors.attemptedAt) : eq(mirrors.attemptedAt, attemptedAt)
      if (await updateIf(context.db, mirrors, and(named(mirror.name), isAsSeen), { attemptedAt: now }))
        await syncMirror(context, mirror, 'holdfast')
    },
  }
}

/** Goes on while Ranger is slow or down: the mirror must not look abandoned, and rules must follow tables. */
function refresher(mirror: MirrorConfig): Job {
  let seen: { revision: number; newestTable: number } | undefined
  // While one of these is live, the same rules would be refused again.
  let tooOld: string[] = []
  return {
    name: `mirror refresher ${mirror.name}`,
    everyMs: TICK_MS,
    async run(context) {
      await touch(context, mirror.name)
      const { revision } = context.ledger.snapshot
      if (revision === seen?.revision) return
      if (tooOld.length > 0 && (await readReplicas(context.db)).some(({ id }) => tooOld.includes(id))) return
      tooOld = []
      const newestTable = newestTableOf(context.ledger.snapshot)
      if (!seen || (newestTable !== seen.newestTable && (await followsTables(context, mirror)))) {
        await retranslate(context, mirror).catch((error) => {
          tooOld = replicasIn(error)
          throw error
        })
      }
      seen = { revision, newestTable }
    },
  }
}

const replicasIn = (error: unknown): string[] =>
  error instanceof HoldfastError
    ? error.rows.filter(({ kind }) => kind === 'replica').map(({ id }) => id)
    : []

const ON_PATHS = '$.resources.path'
const TAGS_PATHS = '$ ? (exists(@.tag)).additionalResources[*].path'
const IS_ZONE = '$.isZone'
const ALLOWS_COLUMNS =
  '$ ? (exists(@.policyItems[*])).resources.column ? (@.isExcludes == true || @.values[*] != "*")'

/** Whether a stored policy applies to tables by their location, their columns or their zone. */
async function followsTables({ db }: Context, { name, enforce }: MirrorConfig): Promise<boolean> {
  const tests = [ON_PATHS, TAGS_PATHS, ...(enforce ? [ALLOWS_COLUMNS, IS_ZONE] : [])].map(
    (path) => sql`jsonb_path_exists(${mirrorPolicies.policy}, ${path}::jsonpath)`,
  )
  return (await db.$count(mirrorPolicies, and(eq(mirrorPolicies.mirror, name), or(...tests)))) > 0
}

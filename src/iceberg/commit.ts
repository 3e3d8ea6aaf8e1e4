import { z } from 'zod'
import { badRequest } from '../errors.ts'
import { LIMITS } from '../limits.ts'
import type { Action } from '../policy/rule-spec.ts'
import { writePathProperties } from '../policy/table/locations.ts'
import type { TableKind } from '../policy/table/tables.ts'
import { isRecord, listOf } from '../validation.ts'
import {
  CLOSE_ARRAY,
  encodeJson,
  joinArray,
  joinObject,
  OPEN_ARRAY,
  skipSpace,
  splitObject,
} from './json-scan.ts'
import { identifierSchema } from './names.ts'

/** Checked in place: a loose object would be copied, key by key. */
const objectWith = <Key extends string>(key: Key) =>
  z.custom<Record<Key, string> & Record<string, unknown>>(
    (value) => isRecord(value) && typeof value[key] === 'string',
    `must be an object with a string as its ${key}`,
  )

export const commitSchema = z.object({
  identifier: identifierSchema.nullish(),
  requirements: listOf(objectWith('type'), { most: LIMITS.requirements }).nullish(),
  updates: listOf(objectWith('action'), { most: LIMITS.updates }),
})

export type Commit = z.output<typeof commitSchema>

const WRITES = [
  'add-snapshot',
  'set-snapshot-ref',
  'remove-snapshots',
  'remove-snapshot-ref',
  'set-statistics',
  'remove-statistics',
  'set-partition-statistics',
  'remove-partition-statistics',
  'add-encryption-key',
  'remove-encryption-key',
]

const ALTERATIONS = [
  'assign-uuid',
  'upgrade-format-version',
  'add-schema',
  'set-current-schema',
  'remove-schemas',
  'add-spec',
  'set-default-spec',
  'remove-partition-specs',
  'add-sort-order',
  'set-default-sort-order',
  'set-location',
  'set-properties',
  'remove-properties',
  'add-view-version',
  'set-current-view-version',
]

/** The commit that ends a staged create. */
export const isCreate = (commit: Commit): boolean =>
  commit.requirements?.some(({ type }) => type === 'assert-create') ?? false

export function actionsNeeded(commit: Commit): Action[] {
  const isNew = isCreate(commit)
  const actions = new Set<Action>(isNew ? ['create'] : [])
  for (const { action } of commit.updates) {
    if (WRITES.includes(action)) actions.add('write')
    else if (!ALTERATIONS.includes(action)) {
      throw badRequest(
        `Holdfast does not know the update ${JSON.stringify(action.slice(0, 100))}, so it cannot authorise it.`,
      )
    } else if (!isNew) actions.add('alter')
  }
  return actions.size > 0 ? [...actions] : ['write']
}

export function assertedUuid(commit: Commit, kind: TableKind): string | undefined {
  const uuid = commit.requirements?.find(({ type }) => type === `assert-${kind}-uuid`)?.uuid
  return typeof uuid === 'string' ? uuid.toLowerCase() : undefined
}

const updatesOf = ({ updates }: Commit, wanted: string) => updates.filter(({ action }) => action === wanted)

export const assignedUuids = (commit: Commit): string[] =>
  updatesOf(commit, 'assign-uuid').map(({ uuid }) => String(uuid).toLowerCase())

// Java's parser still takes the names that these members had before the spec was written.
const propertiesSetBy = (update: Record<string, unknown>): object[] =>
  [update.updates, update.updated].filter((given) => typeof given === 'object' && given !== null)

/** Every location that the commit sets, even one that it goes on to replace. */
export const locationsSetBy = (commit: Commit): string[] =>
  updatesOf(commit, 'set-location').map(({ location }) => String(location))

/** The same for its write paths, once for each property that it sets. */
export const writePathsSetBy = (commit: Commit): string[] =>
  updatesOf(commit, 'set-properties')
    .flatMap(propertiesSetBy)
    .flatMap((properties) => Object.values(writePathProperties(properties)))

export function propertiesAfter({ updates }: Commit, before: unknown): Record<string, unknown> {
  const properties = new Map(Object.entries(before ?? {}))
  for (const update of updates) {
    if (update.action === 'set-properties') {
      for (const [key, value] of propertiesSetBy(update).flatMap(Object.entries)) properties.set(key, value)
    } else if (update.action === 'remove-properties') {
      for (const key of [update.removals].flat()) properties.delete(key as string)
    }
  }
  return Object.fromEntries(properties)
}

const FILE_MEMBERS = ['manifest-list', 'manifests', 'statistics-path']

/** The files that it would make the table's own, for engines to read and a purge to delete. */
export function filesIn({ updates }: Commit): string[] {
  const paths: unknown[] = []
  for (const update of updates) {
    for (const added of [update.snapshot, update.statistics, update['partition-statistics']])
      if (isRecord(added)) for (const key of FILE_MEMBERS) if (key in added) paths.push(added[key])
  }
  return paths.flat().filter((path) => typeof path === 'string')
}

/** Appends requirements or updates to a commit and leaves every other byte of it alone. */
export function withAdded(
  commit: Buffer,
  list: 'requirements' | 'updates',
  added: readonly object[],
): Buffer {
  if (added.length === 0) return commit
  const members = splitObject(commit)
  const kept = itemsText(members.get(list))
  const items = added.map(encodeJson)
  // A catalog reports the first requirement that fails, and a replaced table is the likeliest cause.
  members.set(list, joinArray(list === 'requirements' ? [...items, ...kept] : [...kept, ...items]))
  return Buffer.concat(joinObject(members))
}

/** What is between the brackets of a list that has been parsed, as one piece. Nothing if it is empty, null or left out. */
function itemsText(list: Buffer | undefined): Buffer[] {
  if (list?.[0] !== OPEN_ARRAY || list[skipSpace(list, 1)] === CLOSE_ARRAY) return []
  return [list.subarray(1, list.lastIndexOf(CLOSE_ARRAY))]
}

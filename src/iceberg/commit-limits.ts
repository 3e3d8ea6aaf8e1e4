// The limits on what one request may ask Holdfast to check, whether it is a create, a commit or a transaction.
import { LIMITS } from '../limits.ts'
import { fold } from '../policy/names.ts'
import type { Column } from '../policy/table/columns.ts'
import { fieldsOf } from '../policy/table/fields.ts'
import { isRelative } from '../policy/table/locations.ts'
import { isRecord, requireAtMost } from '../validation.ts'
import { type Commit, filesIn, locationsSetBy, writePathsSetBy } from './commit.ts'
import { isSchemaUpdate } from './schema-updates.ts'

const TEXT = 'characters in its file paths and column names'

export function checkCommitLimits(commits: readonly Commit[]): void {
  const total = (count: (commit: Commit) => number) => sum(commits.map(count))
  requireAtMost(
    LIMITS.updates,
    'updates',
    total(({ updates }) => updates.length),
  )
  requireAtMost(
    LIMITS.requirements,
    'requirements',
    total(({ requirements }) => requirements?.length ?? 0),
  )
  const locations = commits.flatMap((commit) => [...locationsSetBy(commit), ...writePathsSetBy(commit)])
  checkLocations(locations)
  const files = commits.flatMap(filesIn)
  // A relative path is checked once more for each location that it could start from.
  const relative = files.filter(isRelative)
  requireAtMost(LIMITS.files, 'file paths', files.length + relative.length * locations.length)
  const resolved = lengthOf(relative) * locations.length + relative.length * lengthOf(locations)

  requireAtMost(
    LIMITS.schemas,
    'changes of schema',
    total(({ updates }) => updates.filter(isSchemaUpdate).length),
  )
  const columns = commits.map(({ updates }) => updates.flatMap(({ schema }) => fieldsIn(schema)))
  checkSize(columns.flat(), lengthOf(files) + resolved)
  for (const fields of columns) checkSharedNames(fields)
}

export function checkCreateLimits(schema: unknown, locations: readonly string[]): void {
  const fields = fieldsIn(schema)
  checkLocations(locations)
  checkSize(fields, 0)
  checkSharedNames(fields)
}

function checkLocations(locations: readonly string[]): void {
  requireAtMost(LIMITS.locations, 'locations', locations.length)
  requireAtMost(LIMITS.locationText, 'characters in its locations', lengthOf(locations))
}

function checkSize(fields: readonly unknown[], pathText: number): void {
  requireAtMost(LIMITS.columns, 'columns', fields.length)
  requireAtMost(LIMITS.commitText, TEXT, pathText + lengthOf(fields.filter(isNamed).map(({ name }) => name)))
  // Paths are joined lazily, so counting their characters copies none.
  const nested = fieldsOf(fields.filter(isNested))
  requireAtMost(LIMITS.nestedFields, 'nested fields', nested.length)
  requireAtMost(
    LIMITS.fieldPathText,
    'characters in the paths of nested fields',
    lengthOf(nested.map(({ name }) => name)),
  )
}

/** Every two columns that share a name are compared, and so are two fields that share a path. */
function checkSharedNames(fields: readonly unknown[]): void {
  checkOwners(fields.filter(isNamed), 'columns whose names differ only by case')
  checkOwners(fieldsOf(fields.filter(isNested)), 'nested fields whose paths differ only by case')
}

function checkOwners(fields: readonly { id: unknown; name: string }[], what: string): void {
  const owners = new Map<string, Set<unknown>>()
  for (const { id, name } of fields) {
    const key = fold(name)
    const ids = (owners.get(key) ?? new Set()).add(id)
    requireAtMost(LIMITS.columnsWithOneName, what, ids.size)
    owners.set(key, ids)
  }
}

/** A malformed schema is left for the catalog to refuse. */
const fieldsIn = (schema: unknown): unknown[] =>
  isRecord(schema) && Array.isArray(schema.fields) ? schema.fields : []

const isNamed = (field: unknown): field is { id: unknown; name: string } =>
  isRecord(field) && typeof field.name === 'string'

const isNested = (field: unknown): field is Column =>
  isNamed(field) && 'type' in field && isRecord(field.type)

const sum = (numbers: readonly number[]): number => numbers.reduce((a, b) => a + b, 0)
const lengthOf = (texts: readonly string[]): number => sum(texts.map(({ length }) => length))

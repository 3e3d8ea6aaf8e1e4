// What a client asks of `/plan`, and which columns its filter may prune by.
import { parse } from 'lossless-json'
import { z } from 'zod'
import { badRequest, HoldfastError } from '../../errors.ts'
import { splitObject } from '../../iceberg/json-scan.ts'
import { parseBody } from '../../iceberg/request-body.ts'
import { fold } from '../../policy/names.ts'
import type { Column } from '../../policy/table/columns.ts'
import { fieldsOf, isRepeated } from '../../policy/table/fields.ts'
import type { Predicate, Projection } from '../model.ts'
import { isBounded } from '../rewrite/types.ts'
import { predicateOf } from './predicate.ts'

export interface PlanRequest {
  /** Absent if the table has no snapshot. */
  readonly snapshotId: string | undefined
  /** The client's own JSON. */
  readonly filter: string
  readonly isCaseSensitive: boolean
}

const requestSchema = z.object({
  'case-sensitive': z.boolean().nullish(),
  'start-snapshot-id': z.number().nullish(),
  'end-snapshot-id': z.number().nullish(),
})
/** Every task repeats the filter. */
const MOST_FILTER_BYTES = 2 ** 20

export function parsePlanRequest(body: Buffer, currentSnapshotId: string | undefined): PlanRequest {
  const request = parseBody(requestSchema, body)
  if (request['start-snapshot-id'] != null || request['end-snapshot-id'] != null)
    throw new HoldfastError('unsupported_operation', 'A filtered table has no incremental scans.')
  const members = splitObject(body)
  const textOf = (key: string) =>
    members
      .get(key)
      ?.toString()
      .trim()
      .replace(/^null$/, '') || undefined
  const [snapshotId = currentSnapshotId, filter = 'true'] = [textOf('snapshot-id'), textOf('filter')]
  if (snapshotId && !/^-?\d{1,19}$/.test(snapshotId)) throw badRequest('snapshot-id must be an integer.')
  if (filter.length > MOST_FILTER_BYTES) throw badRequest('The filter is over the limit of 1 MiB.')
  return { snapshotId, filter, isCaseSensitive: request['case-sensitive'] ?? true }
}

/**
 * A source file's bounds are those of raw values, hidden rows included. So only unmasked columns prune sources, and
 * what is left is pruned again by the rewritten files: the plan then depends on those alone. That takes each condition
 * which a source's bounds rule out to be ruled out by the rewritten ones too, or an OR with it would test any column.
 */
export function pruningBy(
  { filter, isCaseSensitive }: PlanRequest,
  { columns }: Projection,
): { sources: Predicate | undefined; rewritten: Predicate } {
  const expression = parse(filter)
  const spelled = (name: string) => (isCaseSensitive ? name : fold(name))
  const withFields = (some: readonly Column[]) => [...some, ...fieldsOf(some)]
  const called = new Map<string, Column | undefined>()
  for (const column of withFields(columns.map(({ column }) => column)))
    called.set(spelled(column.name), called.has(spelled(column.name)) ? undefined : column)
  const masked = new Set(
    withFields(columns.flatMap(({ column, mask }) => (mask ? column : []))).map(({ id }) => id),
  )

  const among = (counts: (column: Column) => boolean) =>
    predicateOf(expression, (name) => {
      const column = called.get(spelled(name))
      return column && isBounded(column) && !isRepeated(column) && counts(column) ? column : undefined
    })
  const [sources, shown] = [among(({ id }) => !masked.has(id)), among(() => true)]
  // Only so many values are looked at, so `shown` may lack a condition that `sources` has.
  return { sources, rewritten: { op: 'and', operands: [sources, shown].flatMap((each) => each ?? []) } }
}

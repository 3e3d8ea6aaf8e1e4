import { z } from 'zod'
import { Denied } from '../access/requester.ts'
import { refuseBorrowedFiles, refuseNewUuid, refuseTakenUuid } from '../commits/check.ts'
import { guardViewOwner, refuseForgedOwner } from '../commits/view-owner.ts'
import { HoldfastError, messageOf } from '../errors.ts'
import { type Answer, isSuccess } from '../iceberg/answer.ts'
import {
  actionsNeeded,
  assertedUuid,
  type Commit,
  commitSchema,
  isCreate,
  propertiesAfter,
  withAdded,
} from '../iceberg/commit.ts'
import { encodeJson, joinArray, joinObject, splitArray, splitObject } from '../iceberg/json-scan.ts'
import { parseLoadResult } from '../iceberg/load-result.ts'
import { type Identifier, identifierOf, identifierSchema } from '../iceberg/names.ts'
import { parseBody } from '../iceberg/request-body.ts'
import { changesSchema, columnNamesIn } from '../iceberg/schema-updates.ts'
import { locationsOfCommit } from '../locations/chosen.ts'
import { withLocations } from '../locations/claim.ts'
import { requireUnoccupied } from '../locations/overlaps.ts'
import type { NamedTable } from '../policy/hold.ts'
import { formatName, sameSpelling } from '../policy/names.ts'
import { hasColumnRules } from '../policy/plan/column-move.ts'
import { lacksUuid } from '../policy/table/fingerprint.ts'
import type { Table } from '../policy/table/tables.ts'
import { renameColumns, type SchemaCommit } from '../renames/rename-columns.ts'
import { bind, observeTable } from '../tables/bind.ts'
import { createTable } from '../tables/create.ts'
import { type Call, nameOf, relay, tableOf, takeBack } from './call.ts'
import { present } from './present.ts'
import { boundTable, freshTable, requireUnmoved, whenNotMoving } from './read.ts'

const transactionSchema = z.object({
  'table-changes': z.array(commitSchema.extend({ identifier: identifierSchema })),
})

export async function commitTable(call: Call): Promise<Answer> {
  const named = tableOf(call)
  const commit = parseBody(commitSchema, call.body)
  const given = commit.identifier ? forPath(call.body, commit.identifier, named) : call.body
  if (isCreate(commit))
    return presentCommit(
      call,
      named,
      await commitCreate(call, named, commit, given).catch(rethrowAsForbidden),
    )

  const change = await admitChange(call, named, commit, given)
  let since = 0
  const answer = await apply(call, [change], ([body]) => {
    since = call.context.ledger.snapshot.revision
    return body as Buffer
  })
  if (isSuccess(answer) && changesRecord(commit)) {
    await refreshRecord(call, async () =>
      bind(call.context, { since, facts: parseLoadResult(named.kind, answer.body).facts, ...named }),
    )
  }
  return presentCommit(call, named, answer)
}

export async function commitTransaction(call: Call): Promise<Answer> {
  const commits = parseBody(transactionSchema, call.body)['table-changes']
  if (commits.some(isCreate)) {
    throw new HoldfastError(
      'bad_request',
      'A transaction cannot create a table through Holdfast. Commit the create by itself.',
    )
  }
  const members = splitObject(call.body)
  const bodies = splitArray(members.get('table-changes') as Buffer)
  const changes: TableChange[] = []
  for (const [index, commit] of commits.entries()) {
    const named = { kind: 'table', name: await nameOf(call, 'table', commit.identifier) } as const
    changes.push(await admitChange(call, named, commit, bodies[index] as Buffer))
  }
  const answer = await apply(call, changes, (pinned) =>
    Buffer.concat(joinObject(members.set('table-changes', joinArray(pinned)))),
  )
  for (const { table, commit } of changes) {
    if (changesRecord(commit))
      await refreshRecord(call, () => observeTable(call.context, { kind: 'table', name: table.name }))
  }
  return answer
}

/** Some catalogs prefer the name in the body to the one in the path. Older PyIceberg puts its catalog in front. */
function forPath(body: Buffer, { namespace, name }: Identifier, named: NamedTable): Buffer {
  const path = named.name.slice(1)
  if (sameSpelling([...namespace, name], path)) return body
  if (!sameSpelling([...namespace.slice(1), name], path))
    throw new HoldfastError('bad_request', 'The identifier in the body is not the one in the path.')
  return Buffer.concat(joinObject(splitObject(body).set('identifier', encodeJson(identifierOf(named.name)))))
}

/** The commit that ends a staged create. Nothing ties it to the staging, so all of it is checked again. */
function commitCreate(call: Call, named: NamedTable, commit: Commit, body: Buffer): Promise<Answer<Buffer>> {
  const { context, requester } = call
  const authorize = () => {
    const actions = actionsNeeded(commit)
    for (const action of actions) requester.require(action, named)
    if (actions.includes('write')) requester.requireRawAccess(named, undefined)
    refuseTakenUuid(call, named, commit)
    if (named.kind === 'view') refuseForgedOwner(call, named, propertiesAfter(commit, {}))
  }
  const creation = { ...named, authorize, takeBack: () => takeBack(call, named) }
  return createTable(context, requester, creation, async () => {
    const columns = columnNamesIn(commit.updates.findLast(({ action }) => action === 'add-schema')?.schema)
    const claimant = { name: named.name, isCreated: true, columns }
    const { locations, updates } = await locationsOfCommit(call, commit)
    await requireUnoccupied(context, requester, claimant, locations)
    refuseBorrowedFiles(call, named, commit, locations)
    return sendCommit(call, withAdded(body, 'updates', updates))
  })
}

/** The table is not meant to exist yet, so its absence must not turn a 403 into a 404. */
function rethrowAsForbidden(error: unknown): never {
  throw error instanceof Denied ? new HoldfastError(error.reason, error.message, { rows: error.rows }) : error
}

interface TableChange extends SchemaCommit {
  readonly body: Buffer
  readonly locations: readonly string[]
}

async function admitChange(
  call: Call,
  named: NamedTable,
  commit: Commit,
  given: Buffer,
): Promise<TableChange> {
  const table = await admitCommit(call, named, commit)
  refuseNewUuid(call, table, commit)
  const { locations, updates } = await locationsOfCommit(call, commit, table)
  refuseBorrowedFiles(call, named, commit, locations, table)
  if (named.kind === 'view')
    updates.push(...call.requester.enforcement.imposes(await guardViewOwner(call, named, commit), []))
  return { table, commit, locations, body: withAdded(pinned(given, commit, table), 'updates', updates) }
}

/** Sends the changes as one request. Those that set no location and touch no ruled column take no lock. */
function apply(
  call: Call,
  changes: readonly TableChange[],
  assemble: (bodies: Buffer[]) => Buffer,
): Promise<Answer<Buffer>> {
  const { context, requester } = call
  const { policy } = context.replica.current()
  // A view's field ids are only positions, so a new name at one is not the same data.
  const moves = changes.filter(
    ({ table, commit }) =>
      table.kind === 'table' && changesSchema(commit) && hasColumnRules(policy, table.name),
  )
  const repeated = moves.find(
    (move, index) => moves.findIndex(({ table }) => table.id === move.table.id) < index,
  )
  if (repeated) {
    const message = `The transaction changes the schema of ${formatName(repeated.table.name)} twice. Put both changes in one entry.`
    throw new HoldfastError('bad_request', message)
  }
  return withLocations(context, requester, changes, () =>
    renameColumns(context, requester, moves, (pins) => {
      const bodies = changes.map(({ body, commit }) =>
        withAdded(body, 'requirements', pins.get(commit) ?? []),
      )
      return sendCommit(call, assemble(bodies))
    }),
  )
}

/** A commit is decided only here, before it is sent: afterwards no refusal is safe. */
function admitCommit(call: Call, named: NamedTable, commit: Commit): Promise<Table> {
  const authorize = (table: Table | undefined) =>
    call.requester.requireCommit(actionsNeeded(commit), named, table)
  return whenNotMoving(call, named, async () => {
    const expected = boundTable(call, named)
    authorize(expected)
    const isExpected = expected && expected.uuid === assertedUuid(commit, named.kind)
    const table = requireUnmoved(call, named, isExpected ? expected : await freshTable(call, named))
    authorize(table)
    call.requester.requireUnquarantined(table)
    return table
  })
}

/** Makes the upstream refuse the commit if another table has taken the name since it was decided. */
function pinned(body: Buffer, commit: Commit, table: Table): Buffer {
  const { kind, uuid } = table
  if (lacksUuid(table) || assertedUuid(commit, kind) === uuid) return body
  return withAdded(body, 'requirements', [{ type: `assert-${kind}-uuid`, uuid }])
}

/** The answer is the upstream's or a 500. On any other, clients delete the files of a commit that may have landed. */
async function sendCommit(call: Call, body: Buffer): Promise<Answer<Buffer>> {
  try {
    return await relay(call, { body })
  } catch (cause) {
    throw unknownOutcome(cause)
  }
}

function presentCommit(call: Call, named: NamedTable, answer: Answer<Buffer>): Answer {
  try {
    return isSuccess(answer) ? present(call, named, answer, splitObject(answer.body), false) : answer
  } catch (cause) {
    throw unknownOutcome(cause)
  }
}

function unknownOutcome(cause: unknown): HoldfastError {
  const message = `The commit may or may not have been applied. Reload the table before trying again. ${messageOf(cause)}`
  return new HoldfastError('outcome_unknown', message, { cause })
}

const changesRecord = (commit: Commit): boolean => actionsNeeded(commit).includes('alter')

/** If this fails, the next load does it. */
async function refreshRecord(call: Call, refresh: () => Promise<unknown>): Promise<void> {
  await refresh().catch((err) =>
    call.context.log.debug({ err, namespace: formatName(call.namespace) }, 'did not record a commit'),
  )
}

import { DrizzleQueryError } from 'drizzle-orm/errors'

/** Every failure that a caller can see: its HTTP status, and the Iceberg exception type that clients map. */
const REASONS = {
  bad_request: [400, 'BadRequestException'],
  unsupported_name: [400, 'BadRequestException'],
  unknown_prefix: [400, 'BadRequestException'],
  invalid_rule: [400, 'BadRequestException'],
  invalid_config: [400, 'BadRequestException'],
  unauthenticated: [401, 'NotAuthorizedException'],
  forbidden: [403, 'ForbiddenException'],
  restricted_table: [403, 'ForbiddenException'],
  quarantined: [403, 'ForbiddenException'],
  location_taken: [403, 'ForbiddenException'],
  scan_too_large: [403, 'ForbiddenException'],
  not_found: [404, 'NotFoundException'],
  unknown_route: [404, 'NotFoundException'],
  no_such_warehouse: [404, 'NoSuchWarehouseException'],
  no_such_namespace: [404, 'NoSuchNamespaceException'],
  no_such_table: [404, 'NoSuchTableException'],
  no_such_view: [404, 'NoSuchViewException'],
  no_such_plan: [404, 'NoSuchPlanIdException'],
  no_such_plan_task: [404, 'NoSuchPlanTaskException'],
  unsupported_operation: [406, 'UnsupportedOperationException'],
  already_exists: [409, 'AlreadyExistsException'],
  conflict: [409, 'ConflictException'],
  policy_drift: [409, 'ConflictException'],
  policy_test_failed: [409, 'ConflictException'],
  policy_warnings: [409, 'ConflictException'],
  restriction_would_escape: [409, 'RenameRefusedException'],
  external_policy: [409, 'RenameRefusedException'],
  mask_conflict: [409, 'RenameRefusedException'],
  inexpressible_name: [409, 'RenameRefusedException'],
  filter_column: [409, 'RenameRefusedException'],
  engine_silent: [409, 'RenameRefusedException'],
  table_change_held: [409, 'RenameRefusedException'],
  body_too_large: [413, 'BadRequestException'],
  unreadable_table: [422, 'UnprocessableEntityException'],
  too_many_requests: [429, 'TooManyRequestsException'],
  headers_too_large: [431, 'BadRequestException'],
  internal: [500, 'InternalServerError'],
  outcome_unknown: [500, 'CommitStateUnknownException'],
  upstream_failed: [502, 'ServiceFailureException'],
  unavailable: [503, 'ServiceUnavailableException'],
  cache_full: [507, 'ServiceFailureException'],
} as const

export type Reason = keyof typeof REASONS

/** A rule, engine or hold that stands in a request's way. */
export interface OffendingRow {
  readonly id: string
  readonly kind: string
  readonly scope: string
  readonly missing?: string
  /** For a failed test or a warning. */
  readonly message?: string
}

const LONGEST_MESSAGE = 8000
const MOST_ROWS = 1000

type Options = ErrorOptions & { rows?: readonly OffendingRow[]; retryAfter?: number }

/** The message alone names the cause and the way out, because clients show nothing else. */
export class HoldfastError extends Error {
  readonly status: number
  readonly type: string
  readonly rows: readonly OffendingRow[]
  /** How many seconds to wait, if that is known. */
  readonly retryAfter: number | undefined

  constructor(
    readonly reason: Reason,
    message: string,
    options: Options = {},
  ) {
    super(message, options)
    ;[this.status, this.type] = REASONS[reason]
    this.rows = options.rows ?? []
    this.retryAfter = options.retryAfter
  }

  /** Iceberg's error shape. Java clients act on the `code` in the body, not on the HTTP status. */
  toBody(code = this.status) {
    const [message, rows] = [shortened(this.message), this.rows.slice(0, MOST_ROWS)]
    return { error: { code, type: this.type, reason: this.reason, message, rows } }
  }
}

/** A message may quote a request at any length. Its start has the cause, and its end the way out. */
function shortened(message: string): string {
  const half = LONGEST_MESSAGE / 2
  return message.length > LONGEST_MESSAGE ? `${message.slice(0, half)}…${message.slice(-half)}` : message
}

const withReason = (reason: Reason) => (message: string, options?: Options) =>
  new HoldfastError(reason, message, options)

export const badRequest = withReason('bad_request')
export const unauthenticated = withReason('unauthenticated')
export const forbidden = withReason('forbidden')
export const notFound = withReason('not_found')
export const conflict = withReason('conflict')
export const outcomeUnknown = withReason('outcome_unknown')
export const unavailable = withReason('unavailable')

/** The item that a caller named. `noun` says what the items are. */
export function findNamed<Item extends { name: string }>(
  items: readonly Item[],
  name: string,
  noun: string,
): Item {
  const item = items.find((each) => each.name === name)
  if (!item) throw notFound(`There is no ${noun} named ${name}.`)
  return item
}

export const hasReason = (error: unknown, reason: Reason): error is HoldfastError =>
  error instanceof HoldfastError && error.reason === reason

/** What `attempt` gives, or else its refusal. Any other error is thrown. */
export function orRefusal<Result>(attempt: () => Result): Result | HoldfastError {
  try {
    return attempt()
  } catch (error) {
    if (error instanceof HoldfastError) return error
    throw error
  }
}

// The SQLSTATE classes of bad data, a broken constraint and a wrong statement. Trying again mends none of them.
// A revoked grant, and a table that a restore has not yet made, are the store's.
const OWN_FAULT = /^(22|23|42(?!501|P01))/

/** Whether a statement failed through the store's fault, and not Holdfast's. */
function isStoreFailure(error: unknown): boolean {
  if (!(error instanceof DrizzleQueryError)) return false
  const { cause = {} } = error
  return !(cause instanceof TypeError || ('code' in cause && OWN_FAULT.test(String(cause.code))))
}

/** For what has to wait until the store is back. */
export const storeAway = (message: string, cause?: unknown): HoldfastError =>
  unavailable(`${message} Try again.`, { cause, retryAfter: 1 })

export const storeFailed = (cause: unknown): HoldfastError =>
  storeAway("Holdfast's store did not complete the request.", cause)

/** An unforeseen error may quote a secret or a statement, so callers get only a pointer to the log. */
export function asHoldfastError(error: unknown): HoldfastError {
  if (error instanceof HoldfastError) return error
  return isStoreFailure(error)
    ? storeFailed(error)
    : new HoldfastError('internal', 'Holdfast failed unexpectedly. Its log has the cause.', { cause: error })
}

/** Whether it is known to be a mistake in the code. A failed `fetch` is a TypeError too, but has a cause. */
export const isBug = (error: unknown): boolean =>
  error instanceof HoldfastError ? error.reason === 'internal' : error instanceof TypeError && !error.cause

/** For code that carries on when a call fails. It may get past a refusal or an outage, but never past a bug. */
export function rethrowBug(error: unknown): void {
  if (isBug(error)) throw error
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error)
  return error.message || ('code' in error ? String(error.code) : error.name)
}

import { HoldfastError } from '../errors.ts'

/** A call that certainly had no effect: it never left, or the catalog did not let it in. */
export class NotDelivered extends HoldfastError {
  constructor(message: string, cause?: unknown) {
    super('upstream_failed', message, { cause })
  }
}

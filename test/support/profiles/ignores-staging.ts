import { createProfile } from './profile.ts'

/** A catalog that does not read `stage-create`, and so makes the table at once (apache/amoro#4284). */
export const ignoresStaging = () => createProfile({ layers: [createsAtOnce] })

const createsAtOnce = (call, next) =>
  next(call.operation === 'createTable' ? { ...call, body: { ...call.body, 'stage-create': false } } : call)

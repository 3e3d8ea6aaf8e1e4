import { isAboutViews } from './calls.ts'
import { createProfile, refusal } from './profile.ts'

/** Snowflake Horizon: its configuration declares the view routes, and each of them answers 403. */
export const horizon = () => createProfile({ base: '/polaris/api/catalog', layers: [forbidsViews] })

const forbidsViews = (call, next) =>
  isAboutViews(call) ? refusal(403, 'ForbiddenException', 'Authorization failed') : next(call)

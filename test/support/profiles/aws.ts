import { isAboutViews } from './calls.ts'
import { createProfile, edited, refusal } from './profile.ts'

/** S3 Tables: one level of namespaces, no views and no staged creates. */
export const s3Tables = () => createProfile({ base: '/iceberg', layers: [flat, noViews, noStaging] })

/** Glue: the same, and no renames. */
export const glue = () => createProfile({ base: '/iceberg', layers: [flat, noViews, noStaging, noRenames] })

const unsupported = (what) => refusal(406, 'UnsupportedOperationException', `${what} are not supported`)

function flat(call, next) {
  const { query, namespace = call.body?.namespace } = call
  return query.parent || namespace?.length > 1
    ? refusal(400, 'BadRequestException', 'Multipart namespaces are not supported')
    : next(call)
}

async function noViews(call, next) {
  if (isAboutViews(call)) return unsupported('Views')
  if (call.operation !== 'getConfig') return next(call)
  return edited(await next(call), (config) => ({
    ...config,
    endpoints: config.endpoints.filter((endpoint) => !endpoint.includes('/views')),
  }))
}

const noStaging = (call, next) => (call.body?.['stage-create'] ? unsupported('Staged creates') : next(call))

const noRenames = (call, next) => (call.operation === 'renameTable' ? unsupported('Renames') : next(call))

import { createProfile, edited } from './profile.ts'

/** BigLake with tables of format version 1, in whose metadata the uuid is optional and left out. */
export const biglake = () => createProfile({ base: '/iceberg/v1/restcatalog', layers: [versionOne, noUuid] })

function versionOne(call, next) {
  if (call.operation !== 'createTable') return next(call)
  return next({
    ...call,
    body: { ...call.body, properties: { ...call.body.properties, 'format-version': '1' } },
  })
}

// A staged create keeps its uuid, since the client must name it in the commit.
const noUuid = async (call, next) =>
  edited(await next(call), (body) =>
    body?.metadata && !call.body?.['stage-create']
      ? { ...body, metadata: { ...body.metadata, 'table-uuid': undefined } }
      : body,
  )

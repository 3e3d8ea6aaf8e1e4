import { describe, test } from 'vitest'
import { startNessie } from '../../peers/nessie.ts'
import { startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { type Seaweedfs, startSeaweedfs } from '../../peers/seaweedfs.ts'
import { expectKitToPassThroughHoldfast } from '../support/compatibility-kit.ts'

const nessie = {
  title: 'Nessie',
  start: () => startNessie({ storage: 'signing' }),
  // Nessie declares no endpoints, and a client then takes it to have no views.
  client: () => ({ warehouse: 'warehouse', 'view-endpoints-supported': 'true' }),
}

const seaweedfs = {
  title: 'SeaweedFS',
  start: startSeaweedfs,
  client: ({ s3 }: Seaweedfs) => ({
    's3.endpoint': s3.url,
    's3.path-style-access': 'true',
    's3.access-key-id': s3.credentials.accessKeyId,
    's3.secret-access-key': s3.credentials.secretAccessKey,
  }),
}

const reference = { title: 'the 1.11 reference catalog', start: () => startReferenceCatalog({}, '1.11.0') }

describe("Iceberg's compatibility kit passes through Holdfast whatever it passes directly:", () => {
  for (const run of [
    { ...reference, kit: { release: '1.11.0' }, passesDirectly: 144 },
    { ...nessie, kit: { release: '1.11.0', isOnS3: true }, passesDirectly: 109 },
    { ...seaweedfs, kit: { release: '1.11.0', isOnS3: true }, passesDirectly: 58 },
  ]) {
    test(`${run.kit.release} on ${run.title}`, () => expectKitToPassThroughHoldfast(run))
  }
})

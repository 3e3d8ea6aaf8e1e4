// The catalogs that cannot be run here, each played from its known behaviour over the reference catalog.
import { describe } from 'vitest'
import { useLab } from '../support/lab.ts'
import { glue, s3Tables } from '../support/profiles/aws.ts'
import { biglake } from '../support/profiles/biglake.ts'
import { horizon } from '../support/profiles/horizon.ts'
import { ignoresStaging } from '../support/profiles/ignores-staging.ts'
import { lakekeeper } from '../support/profiles/lakekeeper.ts'
import { polaris } from '../support/profiles/polaris.ts'
import { keepsItsPromises } from './promises.ts'

const AWS = { nesting: 400, views: 406, staging: 406 }

describe.each([
  ['Lakekeeper', lakekeeper, { spellings: ['ORDERS', 'orders\u200b', 'or\u00adders', 'orders\ufe0f'] }],
  ['Polaris', polaris, {}],
  ['Glue', glue, { refuses: { ...AWS, renames: 406 } }],
  ['S3 Tables', s3Tables, { refuses: AWS }],
  ['Snowflake Horizon', horizon, { refuses: { views: 403 } }],
  ['BigLake', biglake, { hasUuids: false }],
  // The table is there already when the client commits.
  ['a catalog that ignores stage-create', ignoresStaging, { refuses: { staging: 409 } }],
])('in front of %s', (_, profile, traits) => {
  keepsItsPromises(useLab({ profile: profile() }), traits)
})

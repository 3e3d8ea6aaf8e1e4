// Rewrites the files that are made from the code. A test fails while one is stale.
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { describeApi } from '../src/admin/api.ts'
import { policyJsonSchema } from '../src/config/policy-schema.ts'
import { layerRules } from './layers.ts'

const files = {
  'docs/openapi.json': describeApi(),
  'docs/policy.schema.json': policyJsonSchema(),
  'scripts/layers.json': layerRules(),
}
for (const [path, value] of Object.entries(files)) writeFileSync(path, JSON.stringify(value))
execFileSync('npx', ['biome', 'format', '--write', ...Object.keys(files)], { stdio: 'inherit' })

import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { layerRules } from '../../scripts/layers.ts'
import { describeApi } from '../../src/admin/api.ts'
import { policyJsonSchema } from '../../src/config/policy-schema.ts'

test.each([
  ['docs/openapi.json', describeApi],
  ['docs/policy.schema.json', policyJsonSchema],
  ['scripts/layers.json', layerRules],
])('%s is current: if not, run `npm run generate`', (name, generate) => {
  const committed = JSON.parse(readFileSync(new URL(`../../${name}`, import.meta.url), 'utf8'))
  expect(committed).toEqual(JSON.parse(JSON.stringify(generate())))
})

test('the JSON Schema takes the fields as people write them, and flags wrong ones', () => {
  const { properties } = policyJsonSchema().definitions.rule
  const takes = (field, value) => z.fromJSONSchema(properties[field]).safeParse(value).success
  const right = {
    id: 'café',
    allow: 'SELECT',
    deny: ['all'],
    mask: { substring: [1, 2] },
    to: 'Group:g',
    via: 'catalog',
  }
  const wrong = { id: 1, allow: 'read', deny: [], mask: 'hsah', to: 'analysts', via: 'both' }
  expect(Object.keys(right).filter((field) => !takes(field, right[field]))).toEqual([])
  expect(Object.keys(wrong).filter((field) => takes(field, wrong[field]))).toEqual([])
})

// The fixture was written by the code of release 0.1.0. Stored copies have ids that were derived from its effect keys,
// so a difference here is a break with existing stores, and no reason to write the fixture again.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PRESENT_CODE } from '../support/present-code.ts'
import { outcomesOf, releasedCase } from '../support/released-policies.ts'

const recorded = readFileSync(join(import.meta.dirname, '../fixtures/released-decisions.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))

test('a policy of the last release gives the decisions, plans, copy ids and effect keys that it gave', () => {
  expect(recorded.length).toBeGreaterThan(100)
  for (const { seed, ...outcomes } of recorded)
    expect(outcomesOf(PRESENT_CODE, releasedCase(seed)), `seed ${seed}`).toEqual(outcomes)
})

// What real DuckDB makes of a refusal is in test/engines/filtered-reads.test.ts.
import { expect, test } from 'vitest'
import { loadTimeFor, waitForList } from '../../src/filtered/duckdb-client.ts'
import { manifestListPath, parseAddress } from '../../src/filtered/table/paths.ts'

const LOCATION = `s3://holdfast_filtered/${crypto.randomUUID()}/${'a'.repeat(64)}`

function listFor(userAgent) {
  const path = manifestListPath(LOCATION, '-5', loadTimeFor({ 'user-agent': userAgent }))
  return parseAddress(path.slice('s3:/'.length))
}

test("only DuckDB's manifest lists are named for the time of their load", () => {
  const duckdb = 'duckdb/v1.5.5(linux_amd64) python/3.11 d8cdaa33fd'
  expect(listFor(duckdb)).toMatchObject({ snapshotId: '-5', loadTime: expect.closeTo(Date.now(), -4) })
  expect(listFor('PyIceberg/0.12.0')).toMatchObject({ snapshotId: '-5', loadTime: undefined })
})

test("DuckDB's fourth try is answered within its 30 seconds, and earlier ones wait as any client's do", () => {
  const waitAfter = (seconds) => waitForList(Date.now() - seconds * 1000)
  expect([0, 31, 62].map(waitAfter)).toEqual(Array(3).fill(waitForList(undefined)))
  expect(waitAfter(90)).toBeLessThan(30_000)
})

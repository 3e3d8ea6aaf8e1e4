// Answers that are shaped for one client. The real ones meet them in test/engines/filtered-reads.test.ts.
import { expect, test } from 'vitest'
import { moveClockBy, useFilteredLab } from '../support/filtered-lab.ts'
import { openTable } from '../support/filtered-reader.ts'

const lab = useFilteredLab()
const AS_DUCKDB = { 'user-agent': 'duckdb/v1.5.5(linux_amd64) python/3.11' }

test("DuckDB's refused manifest list is a file that holds only the reason", async () => {
  const { name, rule } = await lab.orders()
  const reader = await openTable(lab.ada.withHeaders(AS_DUCKDB), name)
  expect(await reader.listFiles()).toHaveLength(1)
  await rule({ mask: 'hash', columns: 'email' })

  const { status, text } = await reader.send(reader.manifestList())
  expect(status).toBe(200)
  expect(text).toMatch(/^Obj.*"Holdfast could not serve the table\. This filtered table is out of date/s)
  expect(text).not.toContain('s3://')
  await expect(reader.listFiles()).rejects.toThrow()
})

test("DuckDB's expired credential gets a plain 403, on which it asks for a new one", async () => {
  const reader = await openTable(lab.ada.withHeaders(AS_DUCKDB), (await lab.orders()).name)
  moveClockBy(Number(reader.config['s3.session-token-expires-at-ms']) - Date.now())
  expect(await reader.send(reader.manifestList())).toMatchObject({ status: 403, code: 'AccessDenied' })
})

test('an error fills the range that PyArrow asked for, since it parses all of that', async () => {
  const { name, rule } = await lab.orders()
  const reader = await openTable(lab.ada, name)
  await rule({ mask: 'hash', columns: 'email' })
  const { status, bytes, text } = await reader.send(reader.manifestList(), {
    headers: { range: 'bytes=0-4095' },
  })
  expect([status, bytes.length]).toEqual([403, 4096])
  expect(text).toMatch(/<\/Error> +$/)
})

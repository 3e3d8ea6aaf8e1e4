import { mkdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { sql } from 'drizzle-orm'
import { readMigrationFiles } from 'drizzle-orm/migrator'
import postgres from 'postgres'
import { describe, expect, inject, onTestFinished, test } from 'vitest'
import { scratchFolder } from '../../peers/process.ts'
import { Ledger } from '../../src/cluster/ledger.ts'
import { decide } from '../../src/policy/decide.ts'
import { tableTarget } from '../../src/policy/names.ts'
import { userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { openStore } from '../../src/store/open.ts'
import { MIGRATIONS } from '../../src/store/store.ts'
import { unique } from '../support/lab.ts'

const HASHES = readMigrationFiles(MIGRATIONS).map(({ hash }) => hash)
const dumpOf = (format) =>
  readFileSync(join(import.meta.dirname, `../fixtures/store/format-${format}.sql`), 'utf8')

/** Where a store with this content is, as `openStore` takes it. */
async function restore(dump) {
  const server = inject('services').postgres
  if (server) {
    const name = unique('format')
    const database = server.replace(/\/postgres$/, `/${name}`)
    for (const [url, statements] of [
      [server, `create database ${name}`],
      [database, dump],
    ]) {
      const client = postgres(url, { max: 1 })
      await client.unsafe(statements).finally(() => client.end())
    }
    return { database }
  }
  const dataDir = scratchFolder('format')
  onTestFinished(() => rmSync(dataDir, { recursive: true }))
  mkdirSync(join(dataDir, 'store'))
  const client = await PGlite.create(join(dataDir, 'store'))
  await client.exec(dump).finally(() => client.close())
  return { dataDir }
}

describe.each(HASHES.map((_, index) => index + 1))('a store of format %i', (format) => {
  test('was made by the migrations as they still are', () => {
    const applied = dumpOf(format).match(/(?<=__drizzle_migrations VALUES \(\d+, ')\w+/g)
    expect(applied, 'A released migration was edited. Add a new one instead.').toEqual(
      HASHES.slice(0, format),
    )
  })

  test('opens with its rules, tables and holds, takes writes, and is refused once a later release has migrated it', async () => {
    const where = await restore(dumpOf(format))
    const store = await openStore(where)
    const ledger = new Ledger(store)
    await ledger.catchUp()
    const { policy, tables, holds, version } = ledger.snapshot
    const sold = ['lake', 'sales', 'sold']
    const select = (user) =>
      decide(resolve({ policy }, tableTarget(sold)), userPrincipal(user, [], 'engine'), 'select')

    expect(select('ada')).toMatchObject({
      allowed: true,
      masks: [{ stored: { copiedFrom: 'mask' } }],
      filters: [{ stored: { copiedFrom: 'filter' } }],
    })
    expect(select('carl').allowed).toBe(false)
    expect(tables.at(sold).columns.map(({ name }) => name)).toEqual(['id', 'email', 'region', 'amount'])
    expect([...tables.all()].map(({ state }) => state).sort()).toEqual(['active', 'active', 'deleted'])
    expect(holds).toMatchObject([
      { state: 'in_doubt', intent: { op: 'move', to: ['lake', 'sales', 'landed'] } },
    ])
    await ledger.write({ actor: 'user:admin', trigger: 'api' }, (draft) => draft.deleteRule('read'))
    expect([select('ada').allowed, ledger.snapshot.version > version]).toEqual([false, true])

    await store.db.execute(
      sql`insert into drizzle.__drizzle_migrations (hash, created_at) values ('later', ${2 ** 50})`,
    )
    await store.close()
    await expect(openStore(where)).rejects.toThrow(`knows only up to ${HASHES.length}`)
  })
})

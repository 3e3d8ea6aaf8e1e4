import { defineConfig } from 'vitest/config'

const patient = {
  testTimeout: 120_000,
  hookTimeout: 900_000,
  expect: { poll: { timeout: 30_000, interval: 25 } },
}

const onStore = (name: string, folders: string, store: string, options = {}) => ({
  test: {
    name,
    include: [`test/${folders}/**/*.test.ts`],
    provide: { store },
    globalSetup: 'test/support/services.ts',
    ...patient,
    ...options,
  },
})

// Real engines, catalogs and identity providers need the machine to themselves.
const alone = (groupOrder: number) => ({
  testTimeout: 900_000,
  fileParallelism: false,
  sequence: { groupOrder },
})

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], ...patient } },
      // test/e2e is one suite that runs on each store, with its locks.
      onStore('postgres', '{e2e,cluster,clients}', 'postgres'),
      onStore('embedded', 'e2e', 'embedded'),
      onStore('engines', 'engines', 'postgres', alone(1)),
      onStore('kyuubi', 'kyuubi', 'postgres', alone(2)),
      onStore('catalogs', 'catalogs', 'postgres', alone(3)),
    ],
  },
})

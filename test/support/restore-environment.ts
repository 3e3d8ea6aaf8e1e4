// Test files share a process, so each leaves the environment as it found it.
import { afterAll, vi } from 'vitest'

const before = { ...process.env }

afterAll(() => {
  vi.unstubAllEnvs()
  for (const name of Object.keys(process.env)) if (!(name in before)) delete process.env[name]
  Object.assign(process.env, before)
})

import { afterAll } from 'vitest'
import { useLab } from '../support/lab.ts'

/** A lab in front of a catalog that is started once for the file. `server` is filled in when it is up. */
export function useRealCatalog(start, settings = {}) {
  const server = {}
  afterAll(() => server.stop?.())
  const lab = useLab(async () => ({ ...settings, upstream: Object.assign(server, await start()).url }))
  return { lab, server }
}

import { join } from 'node:path'
import { folderWith, holdfast } from './terminal.ts'

/** Runs `holdfast catalog check` on a lab's catalog, with these settings changed. */
export function runCheck(lab, changes, ...args) {
  const config = { catalogs: [{ ...lab.settings.catalogs[0], ...changes }] }
  const file = join(folderWith({ 'holdfast.json': JSON.stringify(config) }), 'holdfast.json')
  return holdfast(undefined, 'catalog', 'check', 'lake', '--config', file, ...args)
}

/** Its exit code, each check's outcome and whole result by name, and the settings to add. */
export async function checkCatalog(lab, changes = {}, ...args) {
  const { code, out, err } = await runCheck(lab, changes, '--json', ...args)
  if (!out) throw new Error(err)
  const { checks, settings } = JSON.parse(out)
  const by = (pick) => Object.fromEntries(checks.map((result) => [result.check, pick(result)]))
  return { code, settings, outcomes: by(({ outcome }) => outcome), results: by((result) => result) }
}

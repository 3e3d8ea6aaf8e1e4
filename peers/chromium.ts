import { type Browser, chromium } from 'playwright-core'
import { findProgram, run } from './process.ts'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome']

// Without these, Chromium keeps calling its maker's servers.
const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
]

/** A headless browser with an empty profile. `HOLDFAST_CHROMIUM` names one that is not on the PATH. */
export async function launchChromium(): Promise<Browser> {
  const executablePath =
    process.env.HOLDFAST_CHROMIUM ?? NAMES.map((name) => findProgram(name)).find(Boolean) ?? (await install())
  return chromium.launch({ executablePath, args: QUIET })
}

/** conda-forge has no Chromium, so only root can install one. That is why `npm test` uses no browser. */
async function install(): Promise<string> {
  if (process.getuid?.() !== 0 || !findProgram('apt-get'))
    throw new Error('Chromium or Chrome is needed. Put it on the PATH, or its path in HOLDFAST_CHROMIUM.')
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' }
  await run('apt-get', ['update', '-qq'], { env })
  await run('apt-get', ['install', '-y', '-qq', '--no-install-recommends', 'chromium'], { env })
  return '/usr/bin/chromium'
}

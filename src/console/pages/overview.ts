import { html } from 'hono/html'
import type { z } from 'zod'
import type { aclTargetSchema } from '../../admin/acls.ts'
import type { catalogSchema } from '../../admin/catalogs.ts'
import type { holdSchema } from '../../admin/holds.ts'
import type { Page } from '../../admin/paging.ts'
import type { Resolution } from '../../holds/recover.ts'
import type { MirrorStatus } from '../../mirror/status.ts'
import type { EngineStatus } from '../../reports/engines.ts'
import { counted } from '../../wording.ts'
import { anchor, badge, type Content, card, empty, type Html, instant, type Tone } from '../parts.ts'
import type { View, Visit } from '../visit.ts'
import { type FindingsPage, findingList } from './findings.ts'

type Hold = z.output<typeof holdSchema>
type Catalog = z.output<typeof catalogSchema>
type AclTarget = z.output<typeof aclTargetSchema>

const SHOWN_FINDINGS = '10'
const ENGINE_TONES = {
  current: 'good',
  behind: 'warning',
  silent: 'error',
  idle: 'plain',
  suspended: 'plain',
} as const

export async function overviewPage(visit: Visit): Promise<View> {
  const found = await visit.get<FindingsPage>('/findings', { limit: SHOWN_FINDINGS })
  const all = async <Item>(path: string, isOpen = true) =>
    isOpen ? (await visit.get<Page<Item>>(path, { limit: '1000' })).items : []
  const [engines, holds, catalogs, mirrors, acls] = await Promise.all([
    all<EngineStatus>('/engines'),
    all<Hold>('/holds'),
    all<Catalog>('/catalogs', visit.may('catalogRead')),
    all<MirrorStatus>('/mirrors', visit.may('policyRead')),
    all<AclTarget>('/acls', visit.may('policyRead')),
  ])
  const total = Object.values(found.counts).reduce((sum, count) => sum + count, 0)
  const lagging = engines.filter(({ state }) => state === 'behind' || state === 'silent').length
  const tile = (count: number, label: string, tone: Tone = 'warning') =>
    html`<div class="card ${count > 0 ? tone : ''}"><strong>${count.toLocaleString('en-US')}</strong>${label}</div>`
  const section = (heading: string, items: readonly Html[], otherwise?: Html) =>
    items.length > 0
      ? card(heading, html`<ul class="items">${items}</ul>`)
      : otherwise && card(heading, otherwise)

  return {
    title: 'Overview',
    body: html`<div class="tiles">
      ${tile(total, 'Findings', found.items[0]?.severity)}${tile(lagging, 'Engines behind')}${tile(holds.length, 'Open holds', 'info')}
    </div>
    <div class="split">
      ${card('Findings', findingList(visit, found), total > 0 && anchor(visit.link('/findings'), 'See all'))}
      <div class="stack">
        ${section('Engines', engines.map(engineItem), empty('No engines', 'Only direct clients are served.'))}
        ${section(
          'Open holds',
          holds.map((hold) => holdItem(visit, hold)),
          empty('No open holds', 'A rename, create or drop shows here while it runs.'),
        )}
        ${section(
          'Catalogs',
          catalogs.map((catalog) => catalogItem(visit, catalog)),
        )}
        ${section('Ranger mirrors', mirrors.map(mirrorItem))}
        ${section('Storage ACLs', acls.map(aclItem))}
      </div>
    </div>`,
  }
}

export async function resolveHold(visit: Visit): Promise<string> {
  const { resolution } = await visit.send<{ resolution: Resolution }>('post', '/holds/{id}/resolve')
  return visit.link('', { done: resolution })
}

export async function reconcile(visit: Visit): Promise<string> {
  await visit.send('post', '/catalogs/{name}/reconcile')
  return visit.link('')
}

const item = (name: string, state: Html, detail: Content, action?: Content): Html =>
  html`<li><div class="row apart"><strong>${name}</strong>${state}</div><p class="quiet">${detail}</p>${action}</li>`

const adminButton = (visit: Visit, path: string, label: string): Content =>
  visit.may('admin') && visit.postForm(path, html`<button class="small">${label}</button>`)

function engineItem({ name, kind, state, instances, policyVersion }: EngineStatus): Html {
  const live = instances.filter((instance) => instance.live)
  const [latest] = instances
  const oldest = Math.min(...(live.length > 0 ? live : instances.slice(0, 1)).map(({ version }) => version))
  // A version is never below the clock, so the gap between two is a time.
  const lag =
    oldest < 0
      ? 'has no rules yet'
      : oldest < policyVersion
        ? `its rules are ${span(policyVersion - oldest)} older than the current ones`
        : 'has the current rules'
  const detail = (): Content => {
    if (kind !== 'ranger')
      return `${kind === 'opa' ? 'OPA' : 'Plan'} engine: asks on every query, so it is never behind.`
    if (!latest) return 'Ranger engine: has never polled.'
    if (live.length > 0) return `Ranger engine with ${counted(live.length, 'instance')}: ${lag}.`
    return html`Ranger engine, silent since ${instant(latest.liveUntil)}: ${lag}.`
  }
  return item(name, badge(ENGINE_TONES[state], state), detail())
}

function holdItem(visit: Visit, { id, operation, state, description, actor, since }: Hold): Html {
  return item(
    operation === 'move' ? 'rename' : operation,
    badge(state === 'in_doubt' ? 'error' : 'info', state.replace('_', ' ')),
    html`${description.replace(/^the/, 'The')}, by ${actor}, since ${instant(since)}.`,
    state === 'in_doubt' && adminButton(visit, `/holds/${id}/resolve`, 'Resolve'),
  )
}

function catalogItem(visit: Visit, { name, mode, running, last }: Catalog): Html {
  const reconciled = last ? html`${last.sentence}<br>${instant(last.finishedAt)}` : 'Not reconciled yet.'
  return item(
    name,
    badge(mode === 'enforce' ? 'good' : 'warning', mode === 'enforce' ? 'enforced' : 'observed'),
    running ? `Reconciling: ${running.checked} of ${running.listed} checked.` : reconciled,
    !running && adminButton(visit, `/catalogs/${name}/reconcile`, 'Reconcile now'),
  )
}

function mirrorItem({ name, stale, syncedAt, error, policies }: MirrorStatus): Html {
  const synced = syncedAt ? html`Policies: ${policies}, as of ${instant(syncedAt)}.` : 'Never synced.'
  return item(
    name,
    stale ? badge('error', 'stale') : badge('good', 'current'),
    html`${synced}${error && ` Last error: ${error}`}`,
  )
}

function aclItem({ name, dryRun, jobs: { queued, running, parked, done } }: AclTarget): Html {
  const state =
    parked > 0
      ? badge('error', 'parked')
      : queued + running > 0
        ? badge('info', 'working')
        : badge('good', 'current')
  const detail = `Folders: ${done} done, ${queued + running} waiting, ${parked} parked.`
  return item(name, dryRun ? badge('plain', 'dry run') : state, detail)
}

function span(milliseconds: number): string {
  const units = [
    [86_400_000, 'day'],
    [3_600_000, 'hour'],
    [60_000, 'minute'],
  ] as const
  const [size, unit] = units.find(([each]) => milliseconds >= each) ?? [1000, 'second']
  return counted(Math.max(1, Math.floor(milliseconds / size)), unit)
}

import { html } from 'hono/html'
import type { z } from 'zod'
import type { findingsPageSchema } from '../../admin/findings.ts'
import { FINDING_KINDS, type Finding } from '../../policy/finding.ts'
import { PAGE_SIZE, pager } from '../layout.ts'
import { anchor, badge, code, empty, field, type Html, notChecked, queryForm, select } from '../parts.ts'
import type { View, Visit } from '../visit.ts'

export type FindingsPage = z.output<typeof findingsPageSchema>

export async function findingsPage(visit: Visit): Promise<View> {
  const { kind, cursor } = visit.query
  const found = await visit.get<FindingsPage>('/findings', { kind, cursor, limit: PAGE_SIZE })
  const kinds = select('kind', kind, [['', 'Every kind'], ...FINDING_KINDS])
  return {
    title: 'Findings',
    subtitle: 'What has gone stale or needs attention, most pressing first.',
    body: html`<div class="card">${queryForm(visit.link('/findings'), 'Filter', [field('Kind', kinds)])}
      ${findingList(visit, found)}${pager(visit, found.next)}</div>`,
  }
}

export function findingList(visit: Visit, found: FindingsPage): Html {
  const list =
    found.items.length > 0
      ? html`<ul class="items">${found.items.map((finding) => findingItem(visit, finding))}</ul>`
      : empty('Nothing needs attention', 'Stale rules, lost grants and silent engines show up here.')
  return html`${list}${notChecked(found.notChecked)}`
}

function findingItem(
  visit: Visit,
  { kind, severity, subject, sentence, fix, count, samples }: Finding,
): Html {
  const more = count > samples.length && html`<li class="quiet">and ${count - samples.length} more</li>`
  const lead =
    kind === 'unreconciled_tables'
      ? anchor(visit.link('/tables', { state: 'unreconciled' }), 'Review')
      : /^(permissions|catalog_grants|renamed)_/.test(kind) &&
        visit.may('policyRead') &&
        anchor(visit.link('/rules', { table: subject }), 'See its rules')
  return html`<li>
    <div class="row">${badge(severity, severity)}<span class="quiet">${code(kind)}</span></div>
    <p>${sentence}</p>
    ${samples.length > 0 && html`<ul class="samples">${samples.map((sample) => html`<li>${code(sample)}</li>`)}${more}</ul>`}
    <p class="quiet"><strong>Fix:</strong> ${fix} ${lead}</p>
  </li>`
}

import { html } from 'hono/html'
import { HoldfastError } from '../../errors.ts'
import type { StoredRule } from '../../policy/rule.ts'
import { audienceText, ruleText } from '../../reports/rule-text.ts'
import { tagOf } from '../../rules/edit.ts'
import { card, code, facts, type Html, notice } from '../parts.ts'
import { orMistake, type View, type Visit } from '../visit.ts'
import { type ChangesPage, changeGrid } from './changes.ts'
import { formOf, ruleFieldset, ruleIn } from './rule-form.ts'
import { effectOf, ruleLink, rulePath } from './rules.ts'

export async function newRulePage(visit: Visit): Promise<View> {
  if (!visit.may('admin'))
    throw new HoldfastError('forbidden', `${visit.caller.actor} is not in access.admin.`)
  return newRuleView(
    visit,
    new URLSearchParams({ kind: 'allow', actions: 'select', name: visit.query.table ?? '' }),
  )
}

export async function rulePage(visit: Visit): Promise<View> {
  const rule = await visit.get<StoredRule>('/rules/{id}')
  return ruleView(visit, rule, formOf(rule))
}

export async function saveRule(visit: Visit): Promise<View | string> {
  const { form, params } = visit
  const before = params.id === undefined ? undefined : await visit.get<StoredRule>('/rules/{id}')
  // Saving a form that was opened before a rename would move the rule back to the old name.
  if (before && form.get('seen') !== tagOf(before)) {
    const why = 'Nothing was saved: the rule changed after you opened it. This is how it is now.'
    return ruleView(visit, before, formOf(before), new HoldfastError('conflict', why))
  }
  const save = async () => {
    if (!before) return (await visit.send<StoredRule>('post', '/rules', ruleIn(form))).id
    await visit.send('put', '/rules/{id}', ruleIn(form, before), { 'if-match': tagOf(before) })
    return before.id
  }
  const saved = await orMistake(save())
  if (typeof saved === 'string') return visit.link(rulePath(saved), { done: 'saved' })
  return before ? ruleView(visit, before, form, saved) : newRuleView(visit, form, saved)
}

export async function deleteRule(visit: Visit): Promise<string> {
  await visit.send('delete', '/rules/{id}')
  return visit.link('/rules', { done: 'deleted' })
}

function newRuleView(visit: Visit, form: URLSearchParams, problem?: HoldfastError): View {
  return {
    title: 'New rule',
    status: problem?.status,
    body: html`<div class="narrow stack">${problem && notice('error', problem.message)}
      ${visit.postForm('/rules', html`${ruleFieldset(form, true)}${buttons(visit, 'Create rule')}`, 'card padded stack')}</div>`,
  }
}

async function ruleView(
  visit: Visit,
  rule: StoredRule,
  form: URLSearchParams,
  problem?: HoldfastError,
): Promise<View> {
  const history = await visit.get<ChangesPage>('/changes', { rule: rule.id, limit: '10' })
  const mayEdit = visit.may('admin') && rule.origin !== 'ranger'
  const origins = {
    api: 'Made in the console or through the API',
    file: `Policy files of source ${rule.source}. An edit here shows there as drift.`,
    copy: html`Copied from ${ruleLink(visit, rule.copiedFrom ?? '')} by a rename`,
    ranger: `Mirror ${rule.source}. Change it in Ranger.`,
  }
  const summary = card(
    'In force',
    facts([
      ['Effect', effectOf(rule)],
      ['On', code(rule.table ?? rule.namespace ?? '')],
      ['For', audienceText(rule)],
      ['Via', rule.via],
      ['Follows', `the ${rule.follow}`],
      ['Origin', origins[rule.origin]],
      ['About', rule.description],
    ]),
  )
  const editor = visit.postForm(
    rulePath(rule.id),
    html`<input type="hidden" name="seen" value="${tagOf(rule)}">${ruleFieldset(form, false)}${buttons(visit, 'Save rule')}`,
    'card padded stack',
  )
  const removal = html`<details class="card padded"><summary>Delete this rule</summary>${visit.postForm(
    `${rulePath(rule.id)}/delete`,
    html`<p>This ends ${code(ruleText(rule))} at once.</p><div><button class="danger">Delete</button></div>`,
    'stack',
  )}</details>`
  return {
    title: rule.id,
    subtitle: 'Rule',
    status: problem?.status,
    body: html`${problem && notice('error', problem.message)}
      ${mayEdit ? html`<div class="split">${editor}<div class="stack">${summary}${removal}</div></div>` : summary}
      ${card('History', changeGrid(history.items))}`,
  }
}

const buttons = (visit: Visit, verb: string): Html =>
  html`<div class="row"><button class="primary">${verb}</button><a class="button" href="${visit.link('/rules')}">Cancel</a></div>`

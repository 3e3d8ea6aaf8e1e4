/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import type { Context as Exchange } from 'hono'
import { conflict, HoldfastError } from '../../errors.ts'
import type { StoredRule } from '../../policy/rule.ts'
import { audienceText, ruleText } from '../../reports/rule-text.ts'
import { tagOf } from '../../rules/edit.ts'
import { Button, PostForm } from '../forms.tsx'
import { Card, Code, Facts, HistoryStart, Notice } from '../parts.tsx'
import { type ConsoleRequest, orMistake, searchOf, unchecked } from '../request.ts'
import { keepWarnings, takeWarnings } from '../warnings.ts'
import { ChangeGrid } from './changes.tsx'
import { formOf, RuleForm, ruleIn } from './rule-form.tsx'
import { Effect, isExpired, RuleLink, rulePath } from './rules.tsx'

export async function newRulePage(request: ConsoleRequest) {
  request.require()
  return newRuleView(request, searchOf({ kind: 'allow', actions: 'select', name: request.query.table }))
}

export async function rulePage(request: ConsoleRequest, exchange: Exchange) {
  const rule = await request.api.rules[':id'].$get({ param: { id: request.id } })
  const view = await ruleView(request, rule, formOf(rule))
  const warnings = (await takeWarnings(exchange, rule.id)).map((text) => (
    <Notice tone="warning" text={text} />
  ))
  return { ...view, body: [warnings, view.body] }
}

export async function saveRule(request: ConsoleRequest, exchange: Exchange) {
  const { form, id, api } = request
  const before = id ? await api.rules[':id'].$get({ param: { id } }) : undefined
  // Saving a form that was opened before a rename would move the rule back to the old name.
  if (before && form.get('seen') !== tagOf(before)) {
    const why = 'Nothing was saved: the rule changed after you opened it. This is how it is now.'
    return ruleView(request, before, formOf(before), conflict(why))
  }
  const save = async () => {
    const json = ruleIn(form, before)
    if (!before) return api.rules.$post({ json: unchecked(json) })
    const headers = { 'if-match': tagOf(before) }
    return api.rules[':id'].$put({ param: { id }, json: unchecked(json) }, { headers })
  }
  const saved = await orMistake(save())
  if (saved instanceof HoldfastError)
    return before ? ruleView(request, before, form, saved) : newRuleView(request, form, saved)
  if (saved.warnings.length > 0) await keepWarnings(exchange, saved.id, saved.warnings)
  return request.link(rulePath(saved.id), { done: 'saved' })
}

export async function deleteRule(request: ConsoleRequest) {
  await request.api.rules[':id'].$delete({ param: { id: request.id } })
  return request.link('/rules', { done: 'deleted' })
}

function newRuleView(request: ConsoleRequest, form: URLSearchParams, problem?: HoldfastError) {
  const body = (
    <div class="narrow stack">
      {problem && <Notice tone="error" text={problem.message} />}
      <RuleForm request={request} to="/rules" form={form} />
    </div>
  )
  return { title: 'New rule', status: problem?.status, body }
}

async function ruleView(
  request: ConsoleRequest,
  rule: StoredRule,
  form: URLSearchParams,
  problem?: HoldfastError,
) {
  const history = await request.api.changes.$get({ query: { rule: rule.id, limit: 10 } })
  const origins = {
    api: 'Made in the console or through the API',
    file: `Policy files of source ${rule.source}. An edit here shows there as drift.`,
    copy: ['Copied from ', <RuleLink request={request} id={rule.copiedFrom ?? ''} />, ' by a rename'],
    ranger: `Mirror ${rule.source}. Change it in Ranger.`,
  }
  const facts = {
    Effect: <Effect rule={rule} />,
    On: <Code text={rule.table ?? rule.namespace ?? ''} />,
    For: !rule.tag && audienceText(rule),
    Via: rule.via,
    Follows: `the ${rule.follow}`,
    Origin: origins[rule.origin],
    About: rule.description,
  }
  const summary = (
    <Card title={isExpired(rule) ? 'Expired' : 'In force'}>
      <Facts facts={facts} />
    </Card>
  )
  const editor = (
    <div class="split">
      <RuleForm request={request} to={rulePath(rule.id)} form={form} seen={tagOf(rule)} />
      <div class="stack">
        {summary}
        <details class="card padded">
          <summary>Delete this rule</summary>
          <PostForm request={request} to={`${rulePath(rule.id)}/delete`} class="stack">
            <p>
              This ends <Code text={ruleText(rule)} /> at once.
            </p>
            <div>
              <Button class="danger" text="Delete" />
            </div>
          </PostForm>
        </details>
      </div>
    </div>
  )
  const body = (
    <>
      {problem && <Notice tone="error" text={problem.message} />}
      {request.may('admin') && rule.origin !== 'ranger' ? editor : summary}
      <Card title="History">
        <ChangeGrid changes={history.items} />
        <HistoryStart at={history.historyStart} />
      </Card>
    </>
  )
  return { title: rule.id, subtitle: 'Rule', status: problem?.status, body }
}

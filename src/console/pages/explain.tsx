/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import { HoldfastError } from '../../errors.ts'
import { ACTIONS } from '../../policy/rule-spec.ts'
import { filterText, limitsText, wayInText } from '../../reports/rule-text.ts'
import { fieldsOf, QueryForm } from '../forms.tsx'
import { Badge, Card, Code, Empty, Facts, Grid, Notice, PAGE_SIZE, Pager, Samples } from '../parts.tsx'
import { type ConsoleRequest, orMistake, unchecked } from '../request.ts'
import { RuleLink } from './rules.tsx'

const HINT =
  'Give a user and a table for one decision, a table for all its readers, or a user for all that they can read.'

const FILTERED_READS = { served: 'Yes', refused: 'No', unknown: 'Not known' }

export async function explainPage(request: ConsoleRequest) {
  request.require('policyRead')
  const { user, groups, table } = request.query
  const subject = user || groups
  const answer =
    (table || subject) && (await orMistake(table && subject ? decision(request) : access(request)))
  const { Input, Select } = fieldsOf({ action: 'select', ...request.query })
  const body = (
    <>
      <div class="card">
        <QueryForm request={request} verb="Explain">
          <Input label="User" name="user" placeholder="ada" />
          <Input label="Groups" name="groups" placeholder="analysts, eu" />
          <Input label="Table" name="table" placeholder="lake.sales.orders" class="wide" />
          <Input label="Column" name="column" placeholder="Or a field's path" />
          <Select label="Action" name="action" options={ACTIONS} />
          <Input label="At" name="at" placeholder="Now, or a date" />
        </QueryForm>
        {!answer && <Empty title="Ask who can read what" hint={HINT} />}
      </div>
      {answer instanceof HoldfastError ? <Notice tone="error" text={answer.message} /> : answer}
    </>
  )
  return { title: 'Explain', subtitle: 'The answers come from the code that enforces the rules.', body }
}

async function decision(request: ConsoleRequest) {
  const { user, groups, table, column, action, at } = request.query
  const question = { user, groups: groups?.split(/\s*,\s*/), table, column, action, at }
  const answer = await request.api.explain.$post({ json: unchecked(question) })
  const tone = answer.allowed ? 'good' : 'error'
  const filters = answer.filters.map((each) => (
    <div>
      <Code text={filterText(each)} /> {each.problem && `shows none: ${each.problem}`}
    </div>
  ))
  const masks = answer.masks.map((each) => (
    <div>
      <Code text={each.column} />: {each.mask}
    </div>
  ))
  const tags = answer.tags?.map(({ tag, column, tagRule }) => (
    <div>
      {tag} on {column === undefined ? 'the table' : <Code text={column} />}, from{' '}
      {tagRule ? ['rule ', <RuleLink request={request} id={tagRule} />] : 'a label'}
    </div>
  ))
  const facts = {
    Answer: <Badge tone={tone} text={answer.allowed ? 'allowed' : 'refused'} />,
    'Decided by':
      answer.rules.length > 0 ? ruleLinks(request, answer.rules) : 'No rule: nothing is allowed by default',
    Expired: answer.expired && ruleLinks(request, answer.expired),
    'Raw files': answer.rawAccess
      ? 'Yes: a direct client may load it'
      : request.query.at && answer.caveat
        ? 'Not confirmed'
        : 'No',
    'Filtered table':
      answer.filteredRead &&
      [FILTERED_READS[answer.filteredRead], answer.whyNotFiltered ?? 'a direct client gets one'].join(': '),
    'In lists': answer.visible ? 'Shown' : 'Hidden',
    Rows: filters.length > 0 && filters,
    Masks: masks.length > 0 && masks,
    Hidden: answer.hiddenColumns.join(', '),
    Tags: tags,
  }
  return (
    <>
      <Notice tone={tone} text={answer.sentence} />
      {!answer.enforced && (
        <Notice tone="warning" text="This catalog is only observed, so nothing is refused or filtered yet." />
      )}
      <Card title="Decision" aside={<Version of={answer.policyVersion} />}>
        <Facts facts={facts} />
      </Card>
    </>
  )
}

async function access(request: ConsoleRequest) {
  const { user, groups, table, column, at, cursor } = request.query
  const subject = user ? `user:${user}` : groups && `group:${groups.split(',')[0]}`
  const query = { subject, groups, table, column, at, cursor, limit: PAGE_SIZE }
  const report = await request.api.access.$get({ query })
  const title = table ? `Who can read ${column ? `${column} of ` : ''}${table}` : `What ${subject} can read`
  const rows = report.items.map((item) => ({
    [table ? 'Subject' : 'Table']: table ? item.subject : <Code text={item.table} />,
    Reads: <Badge tone={item.rawAccess ? 'warning' : 'info'} text={wayInText(item)} />,
    Limits: [limitsText(item) || 'None', <small>{item.caveat}</small>],
    Rules: ruleLinks(request, item.rules),
  }))
  return (
    <Card title={title} aside={<Version of={report.policyVersion} />}>
      <Grid rows={rows} empty={{ title: table ? 'Nobody' : 'Nothing', hint: 'No rule allows it.' }} />
      {report.restrictions.length > 0 && (
        <div class="foot field">
          <p class="quiet">A reader in several groups gets the restrictions of all of them:</p>
          <Samples texts={report.restrictions} />
        </div>
      )}
      <Pager request={request} next={report.next} />
    </Card>
  )
}

const ruleLinks = (request: ConsoleRequest, ids: readonly string[]) =>
  ids.map((id, index) => [index > 0 && ', ', <RuleLink request={request} id={id} />])

const Version = ({ of }: { of: number }) => <span class="quiet">Policy version {of}</span>

/** @jsxRuntime automatic @jsxImportSource hono/jsx */
// Between a rule and the fields of its form.
import { parse } from 'yaml'
import { badRequest } from '../../errors.ts'
import type { StoredRule } from '../../policy/rule.ts'
import { ACTIONS, NAMED_MASKS } from '../../policy/rule-spec.ts'
import { kindOf, maskText, RULE_KINDS } from '../../reports/rule-text.ts'
import { Button, fieldsIn, PostForm } from '../forms.tsx'
import { Link } from '../parts.tsx'
import type { WithRequest } from '../request.ts'

const SCOPES = { table: 'Table or view', namespace: 'Namespace, and everything below' }
const FOLLOWS = { table: 'Follow the table', name: 'Stay on the name' }
const WAYS_IN = { any: 'Any', catalog: 'Direct clients only', engine: 'Users of engines only' }
const HINTS = {
  id: 'Leave it empty for a random one.',
  mask: `${NAMED_MASKS.join(', ')}, or such as {constant: hidden} or {substring: [1, 3]}.`,
  filter: 'The rows that readers see.',
  columns: 'One a line. A mask needs them; on select they are optional.',
  to: 'One a line: user:, group:, role:, engine: or everyone. A restriction defaults to everyone.',
  follow: 'A restriction that stays no longer protects the renamed table.',
}

export function formOf(rule: StoredRule): URLSearchParams {
  const form = new URLSearchParams({
    id: rule.id,
    kind: kindOf(rule),
    mask: rule.mask ? maskText(rule.mask) : '',
    filter: rule.filter ?? '',
    scope: rule.table ? 'table' : 'namespace',
    name: rule.table ?? rule.namespace ?? '',
    columns: rule.columns?.join('\n') ?? '',
    to: (rule.to ?? []).join('\n'),
    except: rule.except?.join('\n') ?? '',
    via: rule.via ?? 'any',
    follow: rule.follow,
    description: rule.description ?? '',
  })
  for (const action of rule.allow ?? rule.deny ?? []) form.append('actions', action)
  return form
}

/** The body for the API. Fields that the chosen kind hides are left out. */
export function ruleIn(form: URLSearchParams, before?: StoredRule): Record<string, unknown> {
  const text = (name: string) => form.get(name)?.replaceAll('\r\n', '\n').trim() || undefined
  const list = (name: 'columns' | 'to' | 'except', separator: RegExp) => {
    // A name can hold a comma, so a line that the rule already has is never split.
    const lines = form.get(name)?.split(/\r?\n/) ?? []
    const split = (line: string) => line.split(separator).map((part) => part.trim())
    const values = lines
      .flatMap((line) => (before?.[name]?.includes(line) ? line : split(line)))
      .filter(Boolean)
    return values.length > 0 ? values : undefined
  }
  const kind = RULE_KINDS.find((each) => each === text('kind')) ?? 'allow'
  const effect = text(kind) ?? ''
  const betweenSubjects = /,(?=\s|$|\w+:|everyone)/i
  const rule = {
    id: text('id'),
    [kind]: kind === 'mask' ? maskIn(effect) : kind === 'filter' ? effect : form.getAll('actions'),
    [text('scope') === 'namespace' ? 'namespace' : 'table']: text('name') ?? '',
    columns: kind === 'filter' ? undefined : list('columns', /,(?=(?:[^"]*"[^"]*")*[^"]*$)/),
    to: list('to', betweenSubjects),
    except: list('except', betweenSubjects),
    via: kind === 'allow' ? text('via') : undefined,
    follow: text('follow'),
    description: text('description'),
  }
  return Object.fromEntries(Object.entries(rule).filter(([, value]) => value !== undefined))
}

/** `seen` is the tag of the rule being edited. A new rule has none. */
type RuleFormProps = WithRequest<{ to: string; form: URLSearchParams; seen?: string }>

export function RuleForm({ request, to, form, seen }: RuleFormProps) {
  const { Choices, Input, Select, TextArea } = fieldsIn(form)
  const masks = NAMED_MASKS.map((name) => <option value={name} />)
  const filter = "region = 'eu' AND amount < 10000"
  const actions = [...ACTIONS, 'all']
  return (
    <PostForm request={request} to={to} class="card padded stack">
      {seen && <input type="hidden" name="seen" value={seen} />}
      {!seen && <Input label="Id" name="id" placeholder="analysts-read-orders" hint={HINTS.id} />}
      <Choices label="Kind" name="kind" type="radio" options={RULE_KINDS} />
      <Choices label="Actions" name="actions" type="checkbox" options={actions} class="only allow deny" />
      <Input label="Mask" name="mask" list="masks" placeholder="hash" hint={HINTS.mask} class="only mask" />
      <datalist id="masks">{masks}</datalist>
      <TextArea label="Filter" name="filter" placeholder={filter} hint={HINTS.filter} class="only filter" />
      <div class="pair">
        <Select label="Scope" name="scope" labelled={SCOPES} />
        <Input label="Name" name="name" placeholder="lake.sales.orders" hint="* matches within a level." />
      </div>
      <TextArea label="Columns" name="columns" hint={HINTS.columns} class="only allow deny mask" />
      <div class="pair">
        <TextArea label="For" name="to" placeholder="group:analysts" hint={HINTS.to} />
        <TextArea label="Except" name="except" />
      </div>
      <div class="pair">
        <Select label="On a rename" name="follow" labelled={FOLLOWS} hint={HINTS.follow} />
        <Select label="Way in" name="via" labelled={WAYS_IN} class="only allow" />
      </div>
      <TextArea label="Description" name="description" />
      <div class="row">
        <Button class="primary" text={seen ? 'Save rule' : 'Create rule'} />
        <Link request={request} class="button" to="/rules" text="Cancel" />
      </div>
    </PostForm>
  )
}

function maskIn(text: string): unknown {
  try {
    // An alias can make a cycle, which has no JSON.
    return text.startsWith('{') ? parse(text, { maxAliasCount: 0 }) : text
  } catch {
    throw badRequest('The mask is not valid: write it as in a policy file, such as {constant: hidden}.')
  }
}

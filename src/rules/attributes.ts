// Writes of the values that the policy gives to subjects.
import { isDeepStrictEqual } from 'node:util'
import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { notFound } from '../errors.ts'
import type { AttributeValues } from '../policy/rule-spec.ts'
import { listed } from '../wording.ts'
import { editPolicy } from './edit.ts'

export const saveAttributes = (
  context: Context,
  actor: string,
  subject: string,
  values: AttributeValues,
): Promise<void> =>
  editPolicy(context, { actor, trigger: 'api' }, (draft) => changeAttributes(draft, subject, values))

export function deleteAttributes(context: Context, actor: string, subject: string): Promise<void> {
  return editPolicy(context, { actor, trigger: 'api' }, (draft) => {
    if (!draft.snapshot.policy.attributes.has(subject)) throw notFound(`${subject} has no attributes.`)
    changeAttributes(draft, subject, null)
  })
}

export function changeAttributes(draft: Draft, subject: string, attributes: AttributeValues | null): void {
  if (isDeepStrictEqual(draft.snapshot.policy.attributes.get(subject) ?? null, attributes)) return
  draft.putAttributes(subject, attributes)
  if (!attributes) {
    draft.record({
      kind: 'attributes:delete',
      sentence: `Deleted the attributes of ${subject}.`,
      details: { subject },
    })
    return
  }
  const named = Object.entries(attributes).map(([name, values]) => `${name} (${listed(values) || 'none'})`)
  const sentence = `Set the attributes of ${subject} to ${listed(named) || 'none'}.`
  draft.record({ kind: 'attributes:update', sentence, details: { subject, attributes } })
}

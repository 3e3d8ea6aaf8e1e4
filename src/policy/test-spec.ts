// The public shape of a policy's tests.
import { z } from 'zod'
import { HoldfastError, orRefusal } from '../errors.ts'
import { actionSchema, keyword, label, NOT_A_ZONED_TIME, oneOrMany, parseExpiry, text } from './rule-spec.ts'
import { parseTableName } from './scope/scope.ts'

export const testFields = z.strictObject({
  description: text.max(4096).optional(),
  user: label.optional(),
  groups: oneOrMany(label).optional(),
  table: text,
  action: actionSchema.default('select'),
  via: keyword(['catalog', 'engine']).optional(),
  at: text.max(64).optional(),
  allowed: z.boolean(),
  rawAccess: z.boolean().optional(),
  masked: oneOrMany(label).optional(),
  hidden: oneOrMany(label).optional(),
  clear: oneOrMany(label, 1).optional(),
  filtered: z.boolean().optional(),
})

export type TestSpec = z.output<typeof testFields>

export const testSchema = testFields.superRefine((test, context) => {
  for (const [field, message] of mistakesIn(test))
    context.addIssue({ code: 'custom', path: [field], message })
})

/** Most of these would pass, or fail, whatever the policy says. */
function* mistakesIn(test: TestSpec): Generator<[field: keyof TestSpec, message: string]> {
  const { user, groups = [], action, allowed, at } = test
  if (user === undefined && groups.length === 0) yield ['user', 'a test needs a user, groups or both']
  if (user && /^(user|group|role):/i.test(user))
    yield [
      'user',
      "is a user's bare name, such as bob. For a group, use groups; for a role, one of its members",
    ]
  if (groups.some((group) => /^(user|group|role):/i.test(group)))
    yield ['groups', 'are bare names, such as analysts. For a role, use one of its members']
  const name = orRefusal(() => parseTableName(test.table))
  if (name instanceof HoldfastError) yield ['table', name.message]
  if (at !== undefined && parseExpiry(at) === undefined) yield ['at', NOT_A_ZONED_TIME]
  for (const field of ['masked', 'hidden', 'clear', 'filtered'] as const) {
    const value = test[field]
    const expectsSome = Array.isArray(value) ? value.length > 0 : value
    if (value !== undefined && action !== 'select')
      yield [field, 'goes only with the action select. Remove it']
    else if (expectsSome && !allowed) yield [field, 'goes only with allowed: true. Remove it']
  }
}

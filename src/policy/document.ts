// The public shape of a whole policy, the same in files and in the API.
import { z } from 'zod'
import { LIMITS } from '../limits.ts'
import { isRecord, listOf, recordOf } from '../validation.ts'
import {
  attributeValuesSchema,
  identifierSchema,
  roleMembersSchema,
  ruleSchema,
  subjectSchema,
  tidySubject,
} from './rule-spec.ts'
import { testSchema } from './test-spec.ts'

// `Group:a` and `group:a` are one key once parsed, and the later would silently replace the earlier.
const attributesSchema = z.preprocess(
  (given, context) => {
    const spellings = new Map<string, string>()
    for (const key of isRecord(given) ? Object.keys(given) : []) {
      const subject = tidySubject(key)
      const earlier = spellings.get(subject)
      spellings.set(subject, key)
      if (earlier === undefined) continue
      context.addIssue({
        code: 'custom',
        path: [key],
        message: `is the same subject as ${earlier}. Join the two`,
      })
      break
    }
    return given
  },
  recordOf(subjectSchema, attributeValuesSchema),
)

export const policyDocumentSchema = z
  .strictObject({
    version: z.literal(1).default(1),
    // Ignored, so that what `GET /policy` returns can be applied.
    policyVersion: z.int().optional(),
    roles: recordOf(identifierSchema, roleMembersSchema).default({}),
    attributes: attributesSchema.optional(),
    rules: z.array(ruleSchema).default([]),
    tests: listOf(testSchema, { most: LIMITS.policyTests }).optional(),
  })
  .superRefine(({ rules }, context) => {
    for (const repeat of repeatedIds(rules)) context.addIssue({ code: 'custom', ...repeat })
  })

export type PolicyDocument = z.output<typeof policyDocumentSchema>

export function repeatedIds(rules: readonly { id: string }[]): { path: PropertyKey[]; message: string }[] {
  const seen = new Set<string>()
  return rules.flatMap(({ id }, index) => {
    const isRepeat = seen.has(id)
    seen.add(id)
    return isRepeat ? { path: ['rules', index, 'id'], message: `${id} is used twice` } : []
  })
}

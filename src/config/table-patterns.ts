import { z } from 'zod'
import { messageOf } from '../errors.ts'
import { oneOrMany } from '../policy/rule-spec.ts'
import { parseScope } from '../policy/scope/scope.ts'

/** Names or patterns, written as in a rule's `table`. */
export const tablePatterns = oneOrMany(
  z.string().transform((text, context) => {
    try {
      return parseScope('table', text)
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) })
      return z.NEVER
    }
  }),
).default([])

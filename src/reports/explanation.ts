import { z } from 'zod'

export const explanationSchema = z.object({
  allowed: z.boolean(),
  sentence: z.string(),
  rules: z.array(z.string()).describe('The ids of the rules that decided'),
  via: z.enum(['catalog', 'engine']).describe('The way in that this answer is for'),
  visible: z.boolean().describe('Whether the name shows in lists'),
  rawAccess: z.boolean().describe('Whether a direct client may load the table'),
  filters: z.array(z.object({ rule: z.string(), filter: z.string(), problem: z.string().optional() })),
  masks: z.array(z.object({ column: z.string(), mask: z.string(), rules: z.array(z.string()) })),
  hiddenColumns: z.array(z.string()),
  onlyColumns: z
    .array(z.string())
    .optional()
    .describe("What the allows name, if the table's columns are not known"),
})

export type Explanation = z.output<typeof explanationSchema>
export type Restrictions = Pick<Explanation, 'filters' | 'masks' | 'hiddenColumns' | 'onlyColumns'>

// The JSON Schema of policy files, for editors. It comes from the schema that checks them.
import { z } from 'zod'
import { identifierSchema, roleMembersSchema, writtenFields } from '../policy/rule-spec.ts'

type Schema = Record<string, unknown>

const ABOUT: Record<keyof typeof writtenFields.shape, string> = {
  id: 'A name for the rule, unique in the whole policy.',
  allow: 'The actions to allow. "all" leaves out register.',
  deny: 'The actions to deny. A deny beats every allow.',
  mask: 'What readers see instead of the values in "columns".',
  filter: "The rows that readers see, such as: region = 'eu' AND amount < 10000",
  tag: 'The tags to put on the tables in the scope or, with "columns", on those columns.',
  table: 'catalog.namespace.table, views included. * matches within a level.',
  namespace: 'A catalog or namespace, with everything below it.',
  columns: 'Column names or patterns. Except in an allow, also paths such as address.street.',
  types: 'On a tag: only the columns that have, or may have had, one of these types.',
  columnTags: 'Instead of "columns": the columns with any of these tags.',
  tableTags: 'Only the tables in the scope with any of these tags.',
  to: 'Whom the rule is for. A restriction defaults to everyone.',
  except: 'Whom the rule leaves alone.',
  via: 'catalog: direct clients only. engine: the users of engines only.',
  expires: 'When an allow ends: a time with its zone, such as 2027-01-15T17:00:00Z.',
  follow: 'table: a rename carries the rule. name: the rule stays on the name.',
  description: 'Free text.',
}

export function policyJsonSchema(): Schema {
  const fields = Object.entries(writtenFields.shape).map(([name, field]) => [
    name,
    { description: ABOUT[name as keyof typeof ABOUT], ...lenient(field) },
  ])
  const oneOf = (...names: string[]) => ({ oneOf: names.map((name) => ({ required: [name] })) })
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Holdfast policy',
    type: ['object', 'null'],
    additionalProperties: false,
    properties: {
      $schema: { type: 'string' },
      version: { const: 1 },
      roles: {
        description: 'Named lists of subjects. Rules refer to one as role:NAME.',
        type: ['object', 'null'],
        propertyNames: lenient(identifierSchema),
        additionalProperties: lenient(roleMembersSchema),
      },
      rules: { type: ['array', 'null'], items: { $ref: '#/definitions/rule' } },
    },
    definitions: {
      rule: {
        type: 'object',
        additionalProperties: false,
        required: ['id'],
        properties: Object.fromEntries(fields),
        allOf: [oneOf('allow', 'deny', 'mask', 'filter', 'tag'), oneOf('table', 'namespace')],
        dependencies: {
          allow: ['to'],
          mask: oneOf('columns', 'columnTags'),
          via: ['allow'],
          expires: ['allow'],
          types: ['tag', 'columns'],
        },
      },
    },
  }
}

/** Zod describes what it makes of a value. Files may also give one value for a list, and keywords in any case. */
function lenient(field: z.ZodType): Schema {
  const { $schema: _dialect, ...strict } = z.toJSONSchema(field, { target: 'draft-7' })
  const anyCase = (text: string) => text.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`)
  const loosen = (_key: string, value: Schema | null) => {
    if (Array.isArray(value?.enum))
      return { anyOf: [value, { type: 'string', pattern: `^(${anyCase(value.enum.join('|'))})$` }] }
    if (value?.type !== 'string') return value
    const { pattern, ...rest } = value
    // Not every editor's regular expressions know Unicode classes.
    return typeof pattern === 'string' && !/\\p\{/i.test(pattern)
      ? { ...rest, pattern: anyCase(pattern) }
      : rest
  }
  const schema = JSON.parse(JSON.stringify(strict), loosen)
  return schema.type === 'array' ? { anyOf: [schema, schema.items] } : schema
}

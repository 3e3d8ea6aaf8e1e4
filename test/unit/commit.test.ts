import { expect, test } from 'vitest'
import { withAdded } from '../../src/iceberg/commit.ts'

const add = (text, list) => String(withAdded(Buffer.from(text), list, [{ new: 1 }]))

test.each([
  '{}',
  '{"updates":null ,"requirements": null }',
  '{"updates":[],"requirements":[]}',
  '{ "updates" : [ \n ] , "requirements" : [\t] \n}',
  '{"updates":[ {"a":"]"} , {"b":[[]]} ] ,"z":[1],"requirements":[{"c":"\\"["}]\n}',
  '{"upd\\u0061tes":[{"a":1}],"requirement\\u0073":[{"a":1}]}',
])('a requirement goes first and an update last in %j', (text) => {
  const given = JSON.parse(text)
  expect(JSON.parse(add(text, 'updates'))).toEqual({
    ...given,
    updates: [...(given.updates ?? []), { new: 1 }],
  })
  expect(JSON.parse(add(text, 'requirements'))).toEqual({
    ...given,
    requirements: [{ new: 1 }, ...(given.requirements ?? [])],
  })
})

test('a snapshot id keeps all its digits', () => {
  expect(add('{"updates":[{"id":3051729675574597004}]}', 'updates')).toBe(
    '{"updates":[{"id":3051729675574597004},{"new":1}]}',
  )
})

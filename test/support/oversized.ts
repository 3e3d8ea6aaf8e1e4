// Prints the status with which each parser refuses input far past its limits. Run it with a small heap.
import { checkLevel, checkNamespace, decodeSegment } from '../../src/iceberg/names.ts'
import { parseJson, readBody } from '../../src/iceberg/request-body.ts'
import { parseFilter } from '../../src/policy/filter/parse.ts'
import { parseScope } from '../../src/policy/scope/scope.ts'

const MANY = 4_000_000

async function* endless() {
  for (const chunk = Buffer.alloc(65_536); ; ) yield chunk
}

const CASES = {
  'a body without end': () => readBody(endless(), undefined),
  'a body announced as huge': () => readBody(endless(), '99999999999'),
  'nested arrays': () => parseJson(Buffer.alloc(15 * MANY, '[')),
  'nested objects': () => parseJson(Buffer.alloc(15 * MANY, '{"a":')),
  'a string that is never closed': () =>
    parseJson(Buffer.concat([Buffer.from('"'), Buffer.alloc(15 * MANY, '\\')])),
  'a long name': () => checkLevel(decodeSegment('%41'.repeat(MANY))),
  'a deep namespace': () => checkNamespace(Array(MANY / 4).fill('a'), []),
  'a scope of many levels': () => parseScope('table', `${'a.'.repeat(MANY)}a`),
  'a scope of many stars': () => parseScope('table', `a.b.${'*'.repeat(MANY)}`),
  'a scope with a long quoted level': () => parseScope('table', `a.b."${'a'.repeat(3 * MANY)}"`),
  'a long filter': () => parseFilter(`${'a = 1 OR '.repeat(MANY / 4)}a = 1`),
  'nested parentheses': () => parseFilter('('.repeat(60_000)),
  'nested negations': () => parseFilter(`${'NOT '.repeat(15_000)}a = 1`),
  'a filter of quotes': () => parseFilter(`a = ${"'".repeat(60_001)}`),
}

const outcomes = {}
for (const [name, parse] of Object.entries(CASES)) {
  try {
    await parse()
    outcomes[name] = 'accepted'
  } catch (error) {
    outcomes[name] = error.status ?? String(error)
  }
}
console.log(JSON.stringify(outcomes))

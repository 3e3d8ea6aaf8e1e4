// What must be true of a client's JSON before a parser sees it. It is read as bytes, so a refusal costs little.
import { LIMITS } from '../limits.ts'
import { overLimit, requireAtMost } from '../validation.ts'
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  endOfString,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  readString,
  skipSpace,
} from './json-scan.ts'

export interface Key {
  readonly key: string
  readonly start: number
  readonly end: number
}

/** Refuses duplicate keys, and whatever is past the limits on JSON. Returns the keys that have escapes. */
export function checkStructure(json: Buffer, mostValues: number = LIMITS.jsonValues): Key[] {
  const escapedKeys: Key[] = []
  const allKeys = new Set<string>()
  // For each open object its keys, and for each open array how many items it has had.
  const open: (Set<string> | number)[] = []
  let values = 1
  for (let position = 0; position < json.length; position++) {
    const byte = json[position]
    if (byte === QUOTE) {
      const end = endOfString(json, position)
      const keys = open.at(-1)
      if (typeof keys === 'object' && json[skipSpace(json, end)] === COLON) {
        const length = end - position - 2
        if (length > LIMITS.jsonKeyBytes) throw overLimit(LIMITS.jsonKeyBytes, 'bytes in one key')
        const key = readString(json, position, end)
        if (keys.has(key))
          throw new SyntaxError(`the key ${JSON.stringify(key.slice(0, 100))} is a duplicate`)
        keys.add(key)
        if (allKeys.add(key).size > LIMITS.jsonKeys) throw overLimit(LIMITS.jsonKeys, 'different keys')
        if (Buffer.byteLength(key) !== length) escapedKeys.push({ key, start: position, end })
        requireAtMost(LIMITS.jsonEscapedKeys, 'keys with escapes', escapedKeys.length)
      }
      position = end - 1
    } else if (byte === COLON) {
      values++
    } else if (byte === COMMA) {
      const items = open.at(-1)
      if (typeof items !== 'number') continue
      if (items >= LIMITS.jsonItems) throw overLimit(LIMITS.jsonItems, 'items in one array')
      open[open.length - 1] = items + 1
      values++
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (open.push(byte === OPEN_OBJECT ? new Set() : 1) > LIMITS.jsonDepth)
        throw new SyntaxError(`its nesting is deeper than the limit of ${LIMITS.jsonDepth} levels`)
      if (byte === OPEN_ARRAY && json[skipSpace(json, position + 1)] !== CLOSE_ARRAY) values++
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      open.pop()
    }
    if (values > mostValues) throw overLimit(mostValues, 'JSON values')
  }
  return escapedKeys
}

import { expect, test } from 'vitest'
import { handMadeAt, MOST_LISTED, withExtent, withFound } from '../../src/acls/hand-made.ts'

const KEY = 'group:7'
const TOP = { path: 't', isFolder: true, acl: new Map([KEY, `default:${KEY}`].map((tag) => [tag, 'r-x'])) }
const file = (name, held) => ({ path: `t/${name}`, isFolder: false, acl: new Map(held && [[KEY, held]]) })
const files = (count, held) => Array.from({ length: count }, (_, index) => file(index, held))
const surveyed = (found) => withExtent(withFound({}, [KEY], [TOP, ...found]), [KEY], true)
const kept = (handMade, name) => handMadeAt(handMade, KEY, file(name))[0]

test('any number of files that have what they inherit take no room', () => {
  const handMade = surveyed(files(3 * MOST_LISTED, 'r--'))
  expect([Object.keys(handMade[KEY].paths), kept(handMade, 5000)]).toEqual([['/t'], 'r--'])
})

test('past the limit, a path that is not on record keeps nothing', () => {
  const handMade = surveyed(files(2 * MOST_LISTED, undefined))
  expect(Object.keys(handMade[KEY].paths)).toHaveLength(MOST_LISTED)
  expect(kept(handMade, 2 * MOST_LISTED - 1)).toBeNull()
})

test('nor does one when the survey has not ended, or has met a name that it cannot tell from another', () => {
  expect(kept(withFound({}, [KEY], [TOP]), 'unread')).toBeNull()
  expect(kept(surveyed([file('\ufffd', 'rw-')]), '\ufffd')).toBeNull()
})

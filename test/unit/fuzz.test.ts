// The parsers that were written for Holdfast. FUZZ_RUNS and FUZZ_SEED run more, or others.
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { HoldfastError } from '../../src/errors.ts'
import { joinArray, joinObject, splitArray, splitObject } from '../../src/iceberg/json-scan.ts'
import { checkLevel, checkNamespace, decodeSegment } from '../../src/iceberg/names.ts'
import { parseJson } from '../../src/iceberg/request-body.ts'
import { parseFilter } from '../../src/policy/filter/parse.ts'
import { conditionsOf, printFilter, printPath } from '../../src/policy/filter/tree.ts'
import { fold, formatName, tableTarget } from '../../src/policy/names.ts'
import { globOf, matchesGlob } from '../../src/policy/scope/glob.ts'
import { covers, parseScope, parseTableName } from '../../src/policy/scope/scope.ts'
import { splitNamespace } from '../../src/proxy/call.ts'
import { sourceFinder } from '../../src/server/source.ts'

const OPTIONS = { numRuns: Number(process.env.FUZZ_RUNS ?? 2000), seed: Number(process.env.FUZZ_SEED ?? 1) }
const check = (...parts) => fc.assert(fc.property(...parts), OPTIONS)

/** Mostly the pieces that a grammar cares about, with any character now and then. */
const soup = (pieces, maxLength = 8) =>
  fc
    .array(
      fc.oneof(
        { weight: 12, arbitrary: fc.constantFrom(...pieces) },
        fc.string({ unit: 'binary', maxLength: 1 }),
      ),
      { maxLength },
    )
    .map((parts) => parts.join(''))

/** Text with up to two pieces of it replaced, so that it is nearly right. */
const damaged = (texts, pieces) =>
  fc
    .tuple(texts, fc.array(fc.tuple(fc.nat(), fc.nat(2), soup(pieces, 1)), { maxLength: 2 }))
    .map(([text, edits]) =>
      edits.reduce((now, [at, length, piece]) => {
        const start = at % (now.length + 1)
        return now.slice(0, start) + piece + now.slice(start + length)
      }, text),
    )

/** The result in an array, or an empty one if it was refused in the proper way. */
function unlessRefused(parse, isProper = (error) => error instanceof HoldfastError && error.status === 400) {
  try {
    return [parse()]
  } catch (error) {
    if (isProper(error)) return []
    throw error
  }
}
const isSyntaxError = (error) => error instanceof SyntaxError

const level = soup(
  [
    'a',
    'B',
    'ß',
    'Σ',
    'ς',
    'İ',
    'ﬁ',
    '😀',
    '.',
    '..',
    '/',
    '\\',
    '"',
    '*',
    '＊',
    ' ',
    '%',
    '%2e',
    '+',
    ';',
    '?',
    '#',
    '\x1f',
    '\ud800',
  ],
  4,
)
const isAccepted = (text) => unlessRefused(() => checkLevel(text)).length > 0

describe('a path', () => {
  const segment = soup([
    'a',
    '.',
    '%2e',
    '%2E',
    '%2F',
    '%5C',
    '%25',
    '%1F',
    '%00',
    '%C3',
    '%A9',
    '%ED%A0%80',
    '%C0%AE',
    '%',
    '+',
    '%20',
  ])

  test('is refused, or names what any server reads from the rebuilt path, however often it decodes', () => {
    check(segment, (sent) => {
      const read = () => {
        const levels = splitNamespace(decodeSegment(sent), { separator: '\x1f' })
        checkNamespace(levels, ['\x1f'])
        return levels
      }
      for (const name of unlessRefused(read).flat()) {
        const { pathname } = new URL(`http://catalog/v1/${encodeURIComponent(name)}/tables`)
        expect(decodeURIComponent(pathname)).toBe(`/v1/${name}/tables`)
        expect(name.split(/[/\\]/).filter((part) => part === '.' || part === '..')).toEqual([])
        expect(name).not.toMatch(/%[\da-f]{2}/i)
      }
    })
  })

  test('gives back any name that a client encodes', () => {
    check(level.filter(isAccepted), (name) => {
      for (const sent of [encodeURIComponent(name), new URLSearchParams({ name }).toString().slice(5)])
        expect(decodeSegment(sent)).toBe(name)
    })
  })
})

describe('a scope', () => {
  const name = fc.array(level.filter(isAccepted), { minLength: 3, maxLength: 4 })

  test('that is printed from a name reads back as that name, and covers no other', () => {
    check(name, fc.nat(), level, (levels, at, other) => {
      expect(parseTableName(formatName(levels))).toEqual(levels)
      const index = at % levels.length
      const isCovered = covers(
        parseScope('table', formatName(levels)),
        tableTarget(levels.with(index, other)),
      )
      expect(isCovered).toBe(fold(other) === fold(levels[index]))
    })
  })

  test('is refused, or covers its own text with the stars left out', () => {
    check(soup(['a', 'B', 'Σ', '.', '.a', '"', '""', '"a.*"', '*', ' ']), (text) => {
      for (const scope of unlessRefused(() => parseScope('namespace', text))) {
        const spelled = scope.levels.map(({ pieces }) => pieces.join(''))
        // A combining mark after a star would merge with the letter before it.
        if (!/\p{M}/u.test(text.normalize('NFKC')))
          expect(covers(scope, { type: 'namespace', name: spelled })).toBe(true)
      }
    })
  })

  test('matches as the regular expression would', () => {
    const word = (maxLength) => fc.string({ unit: fc.constantFrom('a', 'A', 'b'), maxLength })
    check(fc.array(word(2), { minLength: 1, maxLength: 4 }), word(7), (pieces, text) => {
      expect(matchesGlob(globOf(pieces), text)).toBe(new RegExp(`^${pieces.join('.*')}$`, 'i').test(text))
    })
  })
})

test('a filter is refused, or prints as text that means the same', () => {
  const value = fc.constantFrom(
    "'eu'",
    "'it''s'",
    "''",
    '-1.5e3',
    '0',
    'TRUE',
    'current_user',
    "DATE '2026-01-01'",
  )
  const column = fc.constantFrom(
    'a',
    'É',
    '"and"',
    '"a""b"',
    'date',
    '"a b"',
    'a.b',
    'user.a',
    'date."in".b',
    '"a.".b',
  )
  const { filter } = fc.letrec((tie) => ({
    filter: fc
      .oneof(
        { maxDepth: 4 },
        fc.tuple(column, fc.constantFrom('=', '!=', '<', '>='), value),
        fc.tuple(value, fc.constant('<='), column),
        fc.tuple(
          column,
          fc.constantFrom(
            'IS NULL',
            'is not null',
            "LIKE 'a\\%%'",
            "NOT IN (1, 'x')",
            'NOT BETWEEN 1 AND 2',
            'IN user.x',
            '= USER.In',
          ),
        ),
        fc.tuple(tie('filter'), fc.constantFrom('AND', 'or'), tie('filter')),
        fc.tuple(fc.constantFrom('(', 'NOT ('), tie('filter'), fc.constant(')')),
      )
      .map((parts) => parts.join(' ')),
  }))
  check(
    damaged(filter, ["'", '"', '(', ')', ',', '--', ';', '\\', ' NOT ', '.', 'e', '\n', 'user.']),
    (text) => {
      for (const tree of unlessRefused(() => parseFilter(text))) {
        for (const quote of [undefined, printPath])
          expect(parseFilter(printFilter(tree, undefined, quote))).toEqual(tree)
        // Any other test of an attribute would show rows to a reader who lacks it.
        for (const { op, attribute } of conditionsOf(tree)) if (attribute) expect(op).toBe('in')
      }
    },
  )
})

describe('JSON', () => {
  const PIECES = ['{', '}', '[', ']', '"', '\\', ',', ':', ' ', '\\"', '\\u0061', '0', '"a":1,']
  const key = soup(['a', '"', '\\', '}', ',', '__proto__'], 2)
  const value = fc.oneof(fc.jsonValue({ maxDepth: 3 }), soup(PIECES))
  const printed = (values) =>
    fc.tuple(values, fc.nat(2)).map(([each, indent]) => JSON.stringify(each, null, indent))
  const object = printed(fc.dictionary(key, value, { maxKeys: 4 }))
  // Node 24 can misread a key that has an escape, so the oracle's keys go through as hex.
  const parse = (bytes) => {
    JSON.parse(bytes.toString())
    const hexed = bytes
      .toString()
      .replace(/("(?:[^"\\]|\\.)*")(\s*:)?/gs, (text, string, colon) =>
        colon ? `"x${Buffer.from(JSON.parse(string), 'utf16le').toString('hex')}":` : text,
      )
    const restore = ([name, member]) => [Buffer.from(name.slice(1), 'hex').toString('utf16le'), member]
    return JSON.parse(hexed, (_, each) =>
      each instanceof Object && !Array.isArray(each)
        ? Object.fromEntries(Object.entries(each).map(restore))
        : each,
    )
  }

  test('is split into the members and items that JSON.parse finds, and joined back', () => {
    check(object, printed(fc.array(value, { maxLength: 4 })), (text, list) => {
      const members = splitObject(Buffer.from(text))
      expect(new Map([...members].map(([name, bytes]) => [name, parse(bytes)]))).toEqual(
        new Map(Object.entries(parse(text))),
      )
      expect(parse(Buffer.concat(joinObject(members)))).toEqual(parse(text))
      expect(splitArray(Buffer.from(list)).map(parse)).toEqual(parse(list))
      expect(parse(joinArray(splitArray(Buffer.from(list))))).toEqual(parse(list))
    })
  })

  test('that is damaged never shows the scanner other members than a client would see', () => {
    check(damaged(object, PIECES), (text) => {
      for (const members of unlessRefused(() => splitObject(Buffer.from(text)), isSyntaxError)) {
        for (const seen of unlessRefused(() => parse(Buffer.concat(joinObject(members))), isSyntaxError))
          expect(Object.keys(seen).sort()).toEqual([...members.keys()].sort())
      }
    })
  })

  test('in a request is refused, or read as JSON.parse reads it', () => {
    check(damaged(object, PIECES), (text) => {
      const bytes = Buffer.from(text)
      for (const read of unlessRefused(() => parseJson(bytes))) expect(read).toEqual(parse(bytes))
    })
  })

  test('in a request has the keys that it spells, whatever came before', () => {
    const primer = parseJson(Buffer.from(String.raw`{"primed":1,"loc\\u006":1}`))
    const read = parseJson(Buffer.from(String.raw`{"primed":1,"loc\u0061tion":2}`))
    expect([primer, read].map(Object.keys)).toEqual([
      ['primed', 'loc\\u006'],
      ['primed', 'location'],
    ])
  })

  test('in a request is refused if a key appears twice, however it is spelled', () => {
    const escaped = (text) =>
      text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    check(key, value, (name, between) => {
      const text = `[{${JSON.stringify(name)}:${JSON.stringify(between)},"${escaped(name)}" :2}]`
      expect(() => parseJson(Buffer.from(text))).toThrow('is a duplicate')
    })
  })
})

test('X-Forwarded-For gives an address, whatever it holds', () => {
  const address = fc.oneof(
    fc.ipV4(),
    fc.ipV6(),
    fc.ipV6().map((each) => `[${each}]:80`),
  )
  const findSource = sourceFinder(['10.0.0.0/8'])
  check(damaged(address, [':', '::', '.', ',', '%', '[', ']', '0', ' ']), (header) => {
    expect(findSource('10.0.0.1', header)).toMatch(/^(\d+(\.\d+){3}|([\da-f]+:){4}:\/64)$/)
  })
})

test('input far past the limits is refused in a heap of 64 MB', async () => {
  const script = join(import.meta.dirname, '../support/oversized.ts')
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--max-old-space-size=64',
    '--import',
    'tsx',
    script,
  ])
  const outcomes = JSON.parse(stdout)
  expect(Object.keys(outcomes).length).toBeGreaterThan(10)
  expect(Object.entries(outcomes).filter(([, status]) => status !== 400 && status !== 413)).toEqual([])
})

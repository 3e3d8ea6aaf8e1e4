import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { PolicyEditor } from '../../src/config/edit-policy-files.ts'
import { PolicyFiles } from '../../src/config/policy-files.ts'
import { ruleSchema } from '../../src/policy/rule-spec.ts'
import { folderWith, holdfast } from '../support/terminal.ts'

const PLAIN = 'rules:\n  - id: café\n    allow: [select]\n    table: lake.s.t\n    to: [group:g]\n'
const RULE = {
  id: 'café',
  allow: ['select'],
  table: 'lake.s.t',
  to: ['group:g'],
  via: 'any',
  follow: 'table',
}
const utf16 = (text) => Buffer.from(text, 'utf16le')

const readPolicyFiles = (path) => new PolicyFiles(path).policy
const SAVED_AS = {
  'UTF-8 with a BOM': (text) => `\ufeff${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'UTF-16LE with CRLF': (text) => utf16(`\ufeff${text.replaceAll('\n', '\r\n')}`),
  'UTF-16BE': (text) => utf16(`\ufeff${text}`).swap16(),
}

describe('a policy file is read', () => {
  test.each([
    ...Object.entries(SAVED_AS).map(([name, save]) => [`as ${name}`, save(PLAIN)]),
    [
      'with keys and keywords in any case',
      'Rules:\n- ID: café\n  Allow: [SELECT]\n  TABLE: lake.s.t\n  To: [Group:g]',
    ],
    ['with one value for each list', 'rules: {id: café, allow: select, table: lake.s.t, to: "group:g"}'],
    [
      'with empty sections and documents',
      `---\n---\nversion: "1"\nroles:\nrules:\n---\n${PLAIN}    except:\n...\n`,
    ],
    ['as JSON with tabs and a $schema', JSON.stringify({ $schema: 'x.json', rules: [RULE] }, null, '\t')],
  ])('%s', (_, content) => {
    const folder = folderWith({
      'a.yaml': content,
      'empty.yml': '',
      'notes.YAML': '# soon\n',
      '.old/a.yaml': PLAIN,
    })
    expect(readPolicyFiles(folder)).toEqual({ version: 1, roles: {}, rules: [RULE] })
  })

  test('with the numbers in attributes as they are written', () => {
    const folder = folderWith({
      'a.yaml': 'attributes: {user:a: {n: [12, 01234, 1.10, 1e3, 9007199254740993]}}',
    })
    expect(readPolicyFiles(folder).attributes['user:a'].n).toEqual([
      '12',
      '01234',
      '1.10',
      '1e3',
      '9007199254740993',
    ])
  })

  test('with a list that hundreds of rules share through an alias', () => {
    const rules = Array.from({ length: 300 }, (_, n) => `- {id: r${n}, allow: all, namespace: lake, to: *us}`)
    const folder = folderWith({ 'a.yaml': `roles:\n  us: &us [user:a]\nrules:\n${rules.join('\n')}` })
    expect(readPolicyFiles(folder).rules.at(-1).to).toEqual(['user:a'])
  })
})

describe('a mistake names its file, its line and the likely fix', () => {
  test.each([
    ['allow: [select]', 'alow: [select]', 3, 'Did you mean allow?'],
    ['allow: [select]', 'allow: [read]', 3, 'Did you mean select?'],
    ['allow: [select]', 'allow: selcet', 3, 'Did you mean select?'],
    ['allow: [select]', 'allow: select, write', 3, 'write [select, write]'],
    ['allow: [select]', 'mask: hsah', 3, 'Did you mean hash?'],
    ['allow: [select]', 'mask: null', 3, 'write nullify'],
    ['allow: [select]', 'allow: select\n    columns:', 4, 'Give it a value'],
    ['allow: [select]', 'allow: select\n    Allow: all', 4, 'unknown key'],
    ['[group:g]', '[group: g]', 5, 'Write group:g, with no space'],
    ['[group:g]', '[analysts]', 5, 'user:analysts or group:analysts'],
    ['[group:g]', '[groups:g]', 5, 'Did you mean group:g?'],
    ['lake.s.t', 's.t', 4, 'catalog.namespace.table'],
    ['lake.s.t', '*.s.t', 4, 'Put it in quotes'],
    ['lake.s.t', '[lake.s.t, lake.s.u]', 4, 'a rule for each'],
    ['allow: [select]', "filter: ! (region = 'us')", 3, 'write NOT'],
    ['allow: [select]', 'filter: !deleted', 3, 'as a tag'],
    ['café', '12', 2, 'Put it in quotes'],
    ['    table', '\ttable', 4, 'Indent with spaces'],
    ['rules:', 'rule:', 1, 'Did you mean rules?'],
    ['rules:\n', '', 1, '"rules:" and "roles:"'],
  ])('%s written as %s', (right, wrong, line, fix) => {
    const folder = folderWith({ 'a.yaml': PLAIN.replace(right, wrong) })
    expect(() => readPolicyFiles(folder)).toThrow(`a.yaml:${line}: `)
    expect(() => readPolicyFiles(folder)).toThrow(fix)
  })

  test('in every file at once, with both places of a duplicate', async () => {
    const latin1 = Buffer.from(PLAIN, 'latin1')
    const folder = folderWith({
      'a.yaml': PLAIN,
      'b/c.yaml': `\n${PLAIN}`,
      'd.yaml': 'rols: {}',
      'e.yaml': latin1,
    })
    const { code, err } = await holdfast(undefined, 'policy', 'check', folder)
    expect(code).toBe(1)
    expect(err.split('\n')).toEqual([
      expect.stringMatching(/c\.yaml:3: rule café is already defined in .*a\.yaml:2/),
      expect.stringMatching(/d\.yaml:1: .*Did you mean roles/),
      expect.stringMatching(/e\.yaml: line 2 is neither UTF-8 nor UTF-16/),
    ])
  })

  test.each([
    ['UTF-16 that is cut short', utf16(`\ufeff${PLAIN}`).subarray(0, -1), 'line 5 is neither'],
    ['half a surrogate pair', utf16(`\ufeff${PLAIN.replace('é', '\ud83d')}`), 'line 2 is neither'],
    ['UTF-16 with no byte order mark', utf16('rules: []\n'), 'it has NUL characters'],
  ])('as does %s', (_, bytes, cause) => {
    expect(() => readPolicyFiles(folderWith({ 'a.yaml': bytes }))).toThrow(`a.yaml: ${cause}`)
  })

  test('but a replacement character that was saved as such is no mistake', () => {
    const text = `\ufeff# \ufffd\n${PLAIN}`
    for (const bytes of [text, utf16(text)])
      expect(readPolicyFiles(folderWith({ 'a.yaml': bytes })).rules).toHaveLength(1)
  })

  test('and a folder without policy files is one too', () => {
    expect(() => readPolicyFiles(folderWith({ 'README.md': '' }))).toThrow('has no .yaml')
  })
})

test('check warns of what is valid but seldom meant, and --strict fails on it', async () => {
  const folder = folderWith({
    'a.yaml': `roles: {readers: []}
rules:
  - id: m
    mask: hash
    table: lake.s.t
    columns: email, phone
    except: role:reader
    follow: name`,
  })
  const { code, out } = await holdfast(undefined, 'policy', 'check', folder)
  expect(code).toBe(0)
  expect(out).toMatch(/a\.yaml:8: warning: rule m has follow: name/)
  expect(out).toMatch(/a\.yaml:7: warning: .*Did you mean readers\?/)
  expect(out).toMatch(/a\.yaml:6: warning: .*write \[email, phone\]/)
  expect((await holdfast(undefined, 'policy', 'check', folder, '--strict')).code).toBe(1)
})

describe('editing a file', () => {
  const moved = { ...RULE, table: 'lake.s.u' }
  const added = ruleSchema.parse({ id: 'new', deny: 'all', namespace: 'lake.x' })
  function edited(content, edit, name = 'a.yaml') {
    const path = join(folderWith({ [name]: content }), name)
    const editor = new PolicyEditor(new PolicyFiles(path))
    edit(editor)
    editor.save()
    return { bytes: readFileSync(path), text: readFileSync(path, 'utf8'), policy: readPolicyFiles(path) }
  }

  test.each([
    `# Top\nversion: 1\n\nroles:\n  r: [ user:a,user:b ]     # aligned\n\nrules:\n  # Why\n  - id: café     # one\n    allow: [select]\n    Table: "lake.s.t" # two\n    to:\n      - group:g\n# End\n`,
    `rules:\n- id: café\n  allow: select\n  table: lake.s.t\n  to: group:g\n---\n# More\nroles: {}\n`,
    `rules:\n    - id: café\n      allow: select\n      table: lake.s.t\n      to: [group:g]\n`,
    `rules:\n  - {id: café, allow: select, table: lake.s.t, to: [group:g]}\n`,
  ])('changes nothing but the value %#', (content) => {
    expect(edited(content, (editor) => editor.updateRule(moved, ['table'])).text).toBe(
      content.replace('s.t', 's.u'),
    )
  })

  test.each(Object.entries(SAVED_AS))(
    'saves %s as UTF-8, with every character and line ending',
    (name, save) => {
      const content = `# 売上 😀\n${PLAIN}`
      const { bytes } = edited(save(content), (editor) => editor.updateRule(moved, ['table']))
      const expected = content.replace('s.t', 's.u')
      expect(bytes).toEqual(Buffer.from(name.includes('CRLF') ? SAVED_AS.CRLF(expected) : expected))
    },
  )

  test('keeps JSON as JSON', () => {
    const { text } = edited(
      JSON.stringify({ rules: [RULE] }, null, 4),
      (editor) => editor.addRule(added),
      'a.json',
    )
    expect(JSON.parse(text).rules).toEqual([RULE, { id: 'new', deny: ['all'], namespace: 'lake.x' }])
  })

  test('does not move a mask that shares the edited name through an alias', () => {
    const content = `${PLAIN.replace('lake.s.t', '&t lake.s.t')}  - {id: m, mask: hash, columns: c, table: *t}\n`
    const { policy } = edited(content, (editor) => editor.updateRule(moved, ['table']))
    expect(policy.rules.map(({ table }) => table)).toEqual(['lake.s.u', 'lake.s.t'])
  })

  test('keeps the comment above a removed rule', () => {
    const content = `rules:\n  - {id: a, deny: all, namespace: lake}\n\n  # Sales\n${PLAIN.slice(7)}  - {id: b, deny: all, namespace: lake}\n`
    const { text, policy } = edited(content, (editor) => editor.removeRule('café'))
    expect(policy.rules.map(({ id }) => id)).toEqual(['a', 'b'])
    expect(text).toContain('\n\n  # Sales\n  - {id: b')
  })

  test('keeps the comments of members that stay, and those below a removed rule', () => {
    const roles = 'roles:\n  r:\n    - user:a  # until March\n    # Finance\n    - user:b\n'
    const { text } = edited(`${roles}${PLAIN}    # to: [group:old]\n`, (editor) => {
      editor.setRole('r', ['user:a', 'user:b', 'user:c'])
      editor.removeRule('café')
    })
    expect(text).toContain(`${roles}    - user:c\n`)
    expect(text).toContain('# to: [group:old]')
  })

  test('removes a field that a rule inherits, and leaves it to the other rule', () => {
    const content =
      'rules:\n  - &a {id: a, deny: all, namespace: lake, except: user:x}\n  - <<: *a\n    id: b\n'
    const { policy } = edited(content, (editor) => editor.updateRule({ id: 'b' }, ['except']))
    const [a, b] = policy.rules
    expect(a.except).toEqual(['user:x'])
    expect(b).toEqual(ruleSchema.parse({ id: 'b', deny: 'all', namespace: 'lake' }))
  })

  test("changes one subject's attributes, and not those that share them", () => {
    const content =
      'attributes:\n  user:a: &a {id: [1], Tier: x}\n  user:b: *a\n  user:c: {<<: *a, more: y}\n  user:d:\n'
    const { policy } = edited(content, (editor) => {
      editor.setAttributes('user:a', { id: ['1', '2'], tier: ['x'] })
      editor.setAttributes('user:c', { id: ['1'] })
      editor.setAttributes('user:d', { id: ['007', 'true', 'a, b'] })
    })
    expect(policy.attributes).toEqual({
      'user:a': { id: ['1', '2'], tier: ['x'] },
      'user:b': { id: ['1'], Tier: ['x'] },
      'user:c': { id: ['1'] },
      'user:d': { id: ['007', 'true', 'a, b'] },
    })
  })

  test.each(['', '# Ours\n', '---\n', 'rules:\n', 'rules: []\nroles:\n'])('adds to %j', (content) => {
    const { text, policy } = edited(content, (editor) => {
      editor.addRule(added)
      editor.setRole('r', ['user:a'])
    })
    expect(policy).toEqual({ version: 1, roles: { r: ['user:a'] }, rules: [added] })
    expect(text.includes('# Ours')).toBe(content.includes('# Ours'))
  })
})

// The bodies that cost the most: far past the limits, and just inside them, where they are worked on.
import { LIMITS } from '../../src/limits.ts'
import { fillerRules } from '../fixtures.ts'
import { SIZES } from './routes.ts'

/** The table that a request is aimed at, which is new for each. */
export interface Aim {
  readonly name: string
  readonly location: string
}

/** Each gives text, or a value to send as JSON. */
export type Bodies = Record<string, (aim: Aim) => unknown>

const { jsonItems, jsonKeys, jsonValues } = LIMITS
const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: Math.floor(count) }, (_, index) => make(index))
const many = (count: number, item: unknown) => times(count, () => item)
const keyed = (count: number, value: unknown) => Object.fromEntries(times(count, (n) => [`k${n}`, value]))
// Not Latin-1, so the whole string takes two bytes a character.
const text = (bytes: number) => `€${'a'.repeat(bytes - 1000)}`
const list = (count: number, item: (index: number) => string) => `[${times(count, item).join(',')}]`
const lists = (count: number, item: (index: number) => string) =>
  list(5, (outer) => list(count / 5, (inner) => item((outer * count) / 5 + inner)))

/** For every route. */
export const GENERAL: Bodies = {
  '3 million empty updates': () => `{"updates":${list(3e6, () => '{}')}}`,
  '4 million keys': () => `{${times(4e6, (n) => `"k${n}":0`).join(',')}}`,
  '60 million brackets': () => '['.repeat(6e7),
  'the most values': () => `{"a":${lists(jsonValues - 20, () => '{}')}}`,
  'the most shapes of object, some with escapes': () => {
    const first = (n: number) => `${n < LIMITS.jsonEscapedKeys ? '\\n' : 'a'}${n % 997}`
    return `{"a":${lists(jsonValues / 3 - 20, (n) => `{"${first(n)}":0,"b${n % 991}":0}`)}}`
  },
  'the most unknown keys': () => keyed(jsonKeys - 10, 0),
  ...Object.fromEntries(SIZES.map((size) => [`a string of ${size >> 10} KiB`, () => ({ name: text(size) })])),
}

const SHORT = LIMITS.shortBodyBytes
const columns = (count: number, stem = 'c') =>
  times(count, (n) => ({ id: n + 4, name: `${stem}${n}`, type: 'int', required: false }))
const struct = (fields: unknown[]) => ({ type: 'struct', 'schema-id': 1, fields })
const withSchema = (fields: unknown[]) => [
  { action: 'add-schema', schema: struct(fields) },
  { action: 'set-current-schema', 'schema-id': -1 },
]
const identifier = (name: string) => ({ namespace: ['ns'], name })

const withFiles = (manifests: string[]) => [{ action: 'add-snapshot', snapshot: { manifests } }]
/** Paths of 64 steps, which is as deep as the archive's keys go. */
const beside = (location: string, count: number) => {
  const depth = location.split('/').filter((step) => step && !step.endsWith(':')).length
  return times(count, (n) => `${location}_${n}${'/a'.repeat(64 - depth)}`)
}

// The catalog takes minutes over some commits, so those start with an update that it refuses.
const REFUSED = { action: 'upgrade-format-version', 'format-version': 1 }
const UPDATES: Record<string, (aim: Aim) => unknown[]> = {
  'the most bad updates': () => many(LIMITS.updates, {}),
  'the most updates': () =>
    times(LIMITS.updates, (n) => ({ action: 'remove-snapshots', 'snapshot-ids': [n] })),
  'the most snapshots': () => [
    REFUSED,
    ...many(LIMITS.updates - 1, { action: 'add-snapshot', snapshot: { manifests: [] }, statistics: {} }),
  ],
  'a huge action': () => [{ action: text(LIMITS.bodyBytes) }],
  'the most columns': () => withSchema(columns(LIMITS.columns)),
  'the most bad columns': () => withSchema(many(LIMITS.columns, {})),
  'the most columns with one id': () =>
    withSchema(columns(LIMITS.columns).map((each) => ({ ...each, id: 1 }))),
  'the most schemas': () => [
    REFUSED,
    ...times(LIMITS.schemas / 2, (n) =>
      withSchema(columns((2 * LIMITS.columns) / LIMITS.schemas, `c${n}_`)),
    ).flat(),
  ],
  'the most files': ({ location }) => {
    const steps = '/a'.repeat((LIMITS.commitText / LIMITS.files - location.length - 8) / 2)
    return withFiles(times(LIMITS.files, (n) => `${location}/${n}${steps}`))
  },
  // A dropped table has left its files in this namespace's folder, so the store is asked about these.
  'the most steps beside the table': ({ location }) => withFiles(beside(location, LIMITS.outsideSteps / 64)),
  'the most files beside the table': ({ location }) => withFiles(beside(location, LIMITS.files)),
  'the most locations': ({ location }) => {
    const steps = '/a'.repeat((LIMITS.locationText / LIMITS.locations - location.length - 5) / 2)
    return [
      REFUSED,
      ...times(LIMITS.locations, (n) => ({ action: 'set-location', location: `${location}/${n}${steps}` })),
    ]
  },
  'a huge property': () => [REFUSED, { action: 'set-properties', updates: { a: text(LIMITS.bodyBytes) } }],
}
const mapped = (wrap: (updates: unknown[], aim: Aim) => unknown): Bodies =>
  Object.fromEntries(
    Object.entries(UPDATES).map(([what, make]) => [what, (aim: Aim) => wrap(make(aim), aim)]),
  )

const COMMIT: Bodies = {
  ...mapped((updates) => ({ requirements: [], updates })),
  'the most requirements and updates': () => ({
    requirements: many(LIMITS.requirements, { type: 'assert-current-schema-id', 'current-schema-id': 0 }),
    updates: many(LIMITS.updates, { action: 'remove-properties', removals: ['a'] }),
  }),
}
const TRANSACTION: Bodies = {
  ...mapped((updates, { name }) => ({
    'table-changes': [{ identifier: identifier(name), requirements: [], updates }],
  })),
  'the most tables': ({ name }) => ({
    'table-changes': many(LIMITS.transactionTables, {
      identifier: identifier(name),
      requirements: [],
      updates: [],
    }),
  }),
}
const CREATE: Bodies = {
  'the most columns': ({ name }) => ({ name: `${name}_new`, schema: struct(columns(LIMITS.columns)) }),
  'the most bad columns': ({ name }) => ({ name: `${name}_new`, schema: struct(many(LIMITS.columns, {})) }),
  'a huge location': ({ name }) => ({
    name: `${name}_new`,
    location: '/a'.repeat(LIMITS.locationText / 2),
  }),
}
const NAMES: Bodies = {
  'the most bad levels': () => {
    const bad = { namespace: many(jsonItems, 0), name: 'a' }
    return { ...bad, source: bad, destination: bad, 'metadata-location': '/a' }
  },
  'a huge location': ({ name }) => ({
    name: `${name}_new`,
    'metadata-location': '/a'.repeat(SHORT / 2 - 100),
  }),
}
const signed = (more: object) => ({
  region: 'r',
  method: 'POST',
  uri: 'https://h/b?delete',
  headers: {},
  ...more,
})
const SIGN: Bodies = {
  'the most bad headers': () => signed({ headers: keyed(jsonKeys - 10, many(8, 0)) }),
  'the most keys to delete': () =>
    signed({
      uri: `https://${'a.'.repeat(LIMITS.hostLabels - 1)}a/?delete`,
      body: `<Delete>${`<Object><Key>${'a/'.repeat(1000)}</Key></Object>`.repeat(LIMITS.keysToDelete)}</Delete>`,
    }),
  'unclosed XML': () => signed({ body: `<Delete>${'</Delete>   '.repeat(SHORT / 13)}x` }),
}
const AUTH: Bodies = {
  'the most columns': () => ({ select: times(LIMITS.columns, (n) => `column_${n}`) }),
  'the most bad columns': () => ({ select: many(LIMITS.columns, 0) }),
}

const asked = (action: object, groups: unknown[] = []) => ({
  input: { context: { identity: { user: 'bench', groups } }, action },
})
const inTrino = (tableName: string) => ({ catalogName: 'iceberg', schemaName: 'ns', tableName })
const OPA: Bodies = {
  'the most tables': () =>
    asked({
      operation: 'FilterTables',
      filterResources: times(jsonItems - 10, (n) => ({ table: inTrino(`t${n}`) })),
    }),
  'the most bad resources': () =>
    asked({ operation: 'FilterTables', filterResources: many(jsonItems, { table: {} }) }),
  'the most columns and groups': ({ name }) => {
    const resource = { table: { ...inTrino(name), columns: times(LIMITS.columns, (n) => `c${n}`) } }
    return asked(
      { operation: 'FilterColumns', resource, filterResources: [resource] },
      times(LIMITS.groups, (n) => `g${n}`),
    )
  },
  'the most masks': ({ name }) =>
    asked(
      {
        operation: 'GetColumnMask',
        filterResources: many(LIMITS.columns, { column: { ...inTrino(name), columnName: 'email' } }),
      },
      ['masked'],
    ),
}

const rule = (more: object) => ({ deny: 'select', table: 'lake.other.t', to: 'user:nobody', ...more })
const LONGEST_FILTER = `a in (${'1,'.repeat(LIMITS.filterLength / 2 - 5)}1)`
const RULE: Bodies = {
  'the most bad subjects': () => rule({ to: many(jsonItems, ''), except: many(jsonItems, 0) }),
  'the most subjects': () => rule({ to: times(jsonItems, (n) => `user:u${n}`) }),
  'the most columns': () => rule({ columns: times(jsonItems, (n) => `c*${n}`) }),
  'the longest filter': () => rule({ deny: undefined, filter: LONGEST_FILTER }),
  'the most paths': () => rule({ columns: times(jsonItems, (n) => `c.*.${n}`) }),
  'the most tags to give': () =>
    rule({ deny: undefined, to: undefined, tag: times(jsonItems, (n) => `t${n}`) }),
  'the most tags to select': () => rule({ columnTags: times(jsonItems, (n) => `t*${n}`) }),
  'the most bad tags and types': () => rule({ tableTags: many(jsonItems, 0), types: many(jsonItems, '') }),
}
const ATTRIBUTES: Bodies = {
  'the most values': () => ({ regions: times(jsonItems, (n) => `r${n}`) }),
  'the most names': () => keyed(jsonKeys - 10, 'a'),
  'the most bad values': () => keyed(jsonKeys - 10, many(8, {})),
}
const subjects = (count: number, value: unknown) =>
  Object.fromEntries(times(count, (n) => [`user:u${n}`, value]))
const tests = (more: object) =>
  times(LIMITS.policyTests, (n) => ({ user: `u${n}`, table: `lake.other.t${n}`, allowed: false, ...more }))
const POLICY: Bodies = {
  'the most bad rules': () => ({ rules: many(LIMITS.policyRules, {}) }),
  'the most bad roles': () => ({ roles: keyed(jsonKeys - 10, many(8, 0)) }),
  'the most rules, the last one bad': () => ({ rules: [...fillerRules(LIMITS.policyRules - 1), {}] }),
  'the most filter text': () => ({
    rules: times(LIMITS.policyFilterText / LIMITS.filterLength, (n) =>
      rule({ id: `filter-${n}`, table: `lake.other.f${n}`, deny: undefined, filter: LONGEST_FILTER }),
    ),
  }),
  'the most levels': () => ({
    rules: times((LIMITS.policyNamespaces - 1) / 16, (n) =>
      rule({ id: `deep-${n}`, table: `lake${`.n${n}`.repeat(17)}` }),
    ),
  }),
  'the most subjects': () => ({
    rules: [rule({ id: 'crowd', to: times(jsonItems, (n) => `user:u${n}`) })],
  }),
  'the most attributes': () => ({ attributes: subjects(LIMITS.policyAttributes / 3, { regions: ['eu'] }) }),
  'the most bad attributes': () => ({ attributes: subjects(LIMITS.policyAttributes / 3, { regions: [{}] }) }),
  'the most tags': () => ({
    rules: times(5, (n) =>
      rule({ id: `tagged-${n}`, columnTags: times(LIMITS.policyNameParts / 5 - 3, (each) => `t${each}`) }),
    ),
  }),
  'the most tests': () => ({
    tests: tests({ groups: times(LIMITS.policyTestNames / LIMITS.policyTests, (n) => `g${n}`) }),
  }),
  'the most failing tests': () => ({ tests: tests({ allowed: true }) }),
  'the most bad tests': () => ({ tests: many(LIMITS.policyTests, {}) }),
  '10,000 rules': () => ({ rules: fillerRules(10_000) }),
  '100,000 rules': () => ({ rules: fillerRules(100_000) }),
  'the most rules': () => ({ rules: fillerRules(LIMITS.policyRules) }),
}
const QUESTION = (about: object): Bodies => ({
  'the most groups': () => ({ ...about, user: 'a', groups: times(jsonItems, (n) => `g${n}`) }),
  'the most bad groups': () => ({ ...about, user: 'a', groups: many(jsonItems, 0) }),
})
const event = (more: object) => ({ specversion: '1.0', id: 'a', source: 'a', type: 'table.dropped', ...more })
const EVENTS: Bodies = {
  'the most bad events': () => many(jsonItems, {}),
  'the most events': ({ name }) => many(LIMITS.events, event({ data: { identifier: identifier(name) } })),
  'huge encoded data': () => event({ data_base64: 'AAAA'.repeat(LIMITS.bodyBytes / 4 - 100) }),
}
const FORM: Bodies = Object.fromEntries(
  SIZES.slice(0, 2).flatMap((size) => [
    [
      `${size >> 10} KiB of fields`,
      () => `kind=deny&scope=table&name=lake.a.b${'&actions=a'.repeat(size / 10 - 20)}`,
    ],
    [
      `${size >> 10} KiB of lines`,
      () => `kind=deny&actions=select&scope=table&name=lake.a.b&to=${'a\n'.repeat(size / 2 - 100)}`,
    ],
  ]),
)
/** These look at nothing in particular, so the general bodies are their worst. */
const ONLY_GENERAL: Bodies = {}

const BY_PATH: readonly (readonly [RegExp, Bodies])[] = [
  [/^\/console|oauth/, FORM],
  [/^\/opa/, OPA],
  [/\{(table|view)\}$/, COMMIT],
  [/transactions/, TRANSACTION],
  [/\}\/(tables|views)$/, CREATE],
  [/\/(rename|register|register-view|namespaces)$/, NAMES],
  [/\/sign$/, SIGN],
  [/\/auth$/, AUTH],
  [/\/rules/, RULE],
  [
    /\/roles/,
    {
      'the most members': () => ({ members: times(jsonItems, (n) => `user:u${n}`) }),
      'the most bad members': () => ({ members: many(jsonItems, '') }),
    },
  ],
  [/\/attributes/, ATTRIBUTES],
  [/\/policy\//, POLICY],
  [/explain/, QUESTION({ table: 'lake.ns.t' })],
  [/renames\/check/, QUESTION({ from: 'lake.ns.t', to: 'lake.ns.u' })],
  [/events/, EVENTS],
  [/tables\/\{id\}$/, { 'the most bad tags': () => ({ columnTags: keyed(jsonKeys - 10, many(8, 0)) }) }],
  [/\/(unregister|metrics|plan|tasks|properties|adopt|restore|reconcile)$/, ONLY_GENERAL],
]

/** For one route that takes a body. A new route has to be added here. */
export function worstFor(path: string): Bodies {
  const [, bodies] = BY_PATH.find(([pattern]) => pattern.test(path)) ?? []
  if (!bodies) throw new Error(`No worst body is known for ${path}.`)
  return bodies
}

// Random policies go both to Ranger's own policy engine and through the translation.
import fc from 'fast-check'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { RangerPlugin } from '../../peers/ranger-plugin.ts'
import { printFilter } from '../../src/policy/filter/tree.ts'
import { coversColumn, selectsByTag } from '../../src/policy/rule.ts'
import { knownTable, mirrored } from '../support/mirrored.ts'
import { MASK_TYPES, showsNoMore } from '../support/ranger-masks.ts'
import {
  filtering,
  item,
  masking,
  onTag,
  pluginCache,
  policy,
  serviceTags,
} from '../support/ranger-policies.ts'

const RUNS = Number(process.env.MIRROR_RUNS ?? 160)
const PEOPLE = [['ada', 'g1'], ['bob', 'g1', 'g2'], ['cy', 'g2'], ['dan']]
const NAMES = ['s1.t1', 's1.t12', 's1.u', 's2.t1', 'ada.u', 's1.eu.t1']
const COLUMNS = ['a', 'b1']
const EQUALS = { MASK_HASH: 'hash', MASK_NULL: 'nullify', MASK: 'redact' }
/** The tables that do not have them all. */
const ONLY = { 's1.u': ['a'], 's2.t1': ['b1'] }
const columnsOf = (name) => ONLY[name] ?? COLUMNS
const SERVICES = {
  trino: { levels: ['catalog', 'schema', 'table', 'column'], write: ['insert', 'delete'] },
  starrocks: { levels: ['catalog', 'database', 'table', 'column'], write: ['insert', 'update', 'delete'] },
  hive: { levels: ['database', 'table', 'column'], write: ['update'] },
}
const TAGS = [...Array(6).fill('PII'), 'pii', ...Array(4).fill('SECRET')]
const NOW = Date.parse('2030-06-15T12:00:00Z')
const HOUR = 3_600_000
const SCHEMAS = ['*', '*', 's1', 'S1', 's2', 's*', 's?', 's1.eu', '{USER}']
const VALUES = {
  catalog: ['*', 'iceberg', 'ICEBERG', 'ice*', 'i?eberg', 'other'],
  schema: SCHEMAS,
  database: SCHEMAS,
  table: ['*', '*', 't1', 'u', 't*', '*1', 't?'],
  column: ['*', '*', '*', 'a', 'b*', 'b?'],
}

let ranger: RangerPlugin
beforeAll(async () => {
  ranger = await RangerPlugin.start()
})
afterAll(() => ranger?.stop())

const rarely = (odds) => fc.integer({ min: 0, max: odds }).map((value) => value === odds >> 1)
const some = (arbitrary, maxLength) => fc.array(arbitrary, { maxLength })
const who = fc.record({
  users: fc.subarray(['ada', 'bob', 'dan'], { maxLength: 1 }),
  groups: fc.subarray(['g1', 'g2', 'public'], { maxLength: 2 }),
})
const items = (accesses, most) =>
  some(
    fc.tuple(who, fc.subarray(accesses, { minLength: 1 })).map((parts) => item(...parts)),
    most,
  )
const numbered = (arbitrary) =>
  fc
    .array(arbitrary, { minLength: 1, maxLength: 5 })
    .map((all) => all.map(([levels, fields], id) => policy(id + 1, levels, fields)))

/** Their times are within hours of `NOW`, so that the zone decides. */
const schedule = fc.record({
  startTime: fc.constantFrom(undefined, '2030/01/01 00:00:00', '2030/06/15 11:00:00'),
  endTime: fc.constantFrom('2030/06/15 13:00:00', '2030/06/15 19:00:00', '2031/01/01 00:00:00', undefined),
  timeZone: fc.constantFrom('UTC', 'Asia/Kolkata', 'America/Los_Angeles', 'GMT+02:00', 'asia/tokyo', ''),
  recurrences: rarely(9).map((is) =>
    is
      ? [
          {
            schedule: { minute: '0', hour: '3', dayOfMonth: '*', dayOfWeek: '*', month: '*', year: '*' },
            interval: { minutes: 5 },
          },
        ]
      : [],
  ),
})
const schedules = fc.oneof({ weight: 4, arbitrary: fc.constant([]) }, fc.tuple(schedule), some(schedule, 2))

function accessFields(accesses) {
  return fc.record({
    policyItems: items(accesses, 3),
    allowExceptions: fc.oneof(fc.constant([]), items(accesses, 1)),
    denyPolicyItems: fc.oneof(fc.constant([]), items(accesses, 1)),
    denyExceptions: items(accesses, 1),
    isDenyAllElse: rarely(12),
    isEnabled: rarely(12).map((is) => !is),
    policyPriority: rarely(8).map(Number),
    validitySchedules: schedules,
  })
}

const treating = (key, infos) =>
  some(
    fc.tuple(who, fc.constantFrom(...infos)).map(([them, info]) => item(them, ['select'], { [key]: info })),
    3,
  )
const masks = treating(
  'dataMaskInfo',
  [...MASK_TYPES, 'MASK_NONE'].map((dataMaskType) => ({ dataMaskType })),
)
const filters = treating(
  'rowFilterInfo',
  ['a = 1', 'a = 2', '', 'f(a)', undefined].map((filterExpr) => ({ filterExpr })),
)

/** Up to three tag policies, and tags on anything from a catalog to a column. */
function taggings(type) {
  const { levels, write } = SERVICES[type]
  const accesses = [
    'select',
    'select',
    ...write,
    'drop',
    'all',
    '_ALL',
    '_READ',
    'kafka:consume',
    'hdfs:read',
  ]
  const denial = fc
    .tuple(who, fc.constantFrom(['select'], ['all'], ['select', ...write]))
    .map((parts) => [item(...parts)])
  const fields = fc.oneof(
    accessFields(accesses),
    { weight: 2, arbitrary: fc.record({ denyPolicyItems: denial, denyExceptions: items(['select'], 1) }) },
    fc.record({ dataMaskPolicyItems: masks }),
    fc.record({ rowFilterPolicyItems: filters }),
    who.map((them) => ({ dataMaskPolicyItems: [masking(them, 'MASK_HASH')] })),
    who.map((them) => ({ rowFilterPolicyItems: [filtering(them, 'a = 3')] })),
  )
  const policies = fc
    .array(fc.tuple(fc.constantFrom(...TAGS), fields), { minLength: 1, maxLength: 3 })
    .map((all) => all.map(([tag, each], id) => onTag(50 + id, tag, each, type)))
  const upTo = (count) =>
    fc.record(
      Object.fromEntries(levels.slice(0, count).map((key) => [key, fc.constantFrom(...VALUES[key], 'b1')])),
    )
  const named = fc
    .tuple(fc.constantFrom(...NAMES), fc.constantFrom(...COLUMNS), fc.constantFrom(-2, -1, 4, 4))
    .map(([name, column, count]) => resourceOf(levels, name, column, count))
  const periods = rarely(12).map((is) => is && { validityPeriods: [{ endTime: '2030/06/15 13:00:00' }] })
  const place = fc.oneof({ weight: 4, arbitrary: named }, upTo(levels.length), upTo(-1), upTo(1))
  const assignments = fc.array(fc.tuple(fc.constantFrom(...TAGS), place, periods), {
    minLength: 2,
    maxLength: 6,
  })
  return fc.record({ onTags: policies, tags: assignments.map((all) => serviceTags(...all)) })
}

function resourceOf(levels, name, column, count) {
  const parts = ['iceberg', name.slice(0, name.lastIndexOf('.')), name.split('.').at(-1), column]
  const own = parts.slice(-levels.length)
  return Object.fromEntries(levels.slice(0, count).map((key, depth) => [key, own[depth]]))
}

function tablePolicies({ levels, write }) {
  const level = (key) =>
    fc.record({
      values: fc.uniqueArray(fc.constantFrom(...VALUES[key]), { minLength: 1, maxLength: 2 }),
      isExcludes: rarely(key === 'catalog' ? 30 : 9),
    })
  const upTo = (count) =>
    fc.record(Object.fromEntries(levels.slice(0, count).map((key) => [key, level(key)])))
  const access = accessFields(['select', ...write, 'drop', 'all'])
  return numbered(
    fc.oneof(
      { weight: 6, arbitrary: fc.tuple(upTo(levels.length), access) },
      { weight: 1, arbitrary: fc.tuple(fc.oneof(upTo(-1), upTo(-2)), access) },
      { weight: 2, arbitrary: fc.tuple(upTo(levels.length), fc.record({ dataMaskPolicyItems: masks })) },
      { weight: 2, arbitrary: fc.tuple(upTo(-1), fc.record({ rowFilterPolicyItems: filters })) },
    ),
  )
}

/** In half of the cases, up to two zones, and for each policy the zone that it is in. */
function zonings(resource) {
  const resources = fc.array(resource, { minLength: 1, maxLength: 2 })
  const zones = fc.oneof(fc.record({ z1: resources }), fc.record({ z1: resources, z2: resources }))
  const places = fc.array(fc.constantFrom(undefined, 'z1', 'z1', 'z2'), { minLength: 5, maxLength: 5 })
  return fc.tuple(fc.oneof(fc.constant({}), zones), places).map(([zones, names]) => ({
    zones,
    assign: (policies) =>
      policies.map((each, index) => (zones[names[index]] ? { ...each, zoneName: names[index] } : each)),
  }))
}

const NO_ZONES = { zones: {}, assign: (policies) => policies }

function zoneResource(levels) {
  const values = (key) => fc.uniqueArray(fc.constantFrom(...VALUES[key]), { minLength: 1, maxLength: 2 })
  const upTo = (count) =>
    fc.record(Object.fromEntries(levels.slice(0, count).map((key) => [key, values(key)])))
  return fc.oneof(upTo(-2), upTo(-1), upTo(levels.length))
}

/** The policy without most of what cannot be translated exactly, so that many cases must agree in full. */
function plainly(random, write) {
  const rewrite = (key, value) => {
    if (key === 'isExcludes' || key === 'policyPriority') return undefined
    if (key === 'values') return value.map((text) => text.replace(/\?|\{USER\}/, '*'))
    if (key !== 'accesses') return value
    return item(
      {},
      value.flatMap(({ type }) => (type === 'select' || type === 'all' ? 'select' : write)),
    ).accesses
  }
  return JSON.parse(JSON.stringify(random, rewrite))
}

async function load(name, levels, accesses, cache, { matcher = {}, onTags = [], tags = undefined } = {}) {
  const named = (names) => names.map((each) => ({ name: each }))
  const resources = levels.map((level, depth) => ({
    name: level,
    level: 10 * (depth + 1),
    parent: levels[depth - 1] ?? '',
    mandatory: true,
    isValidLeaf: true,
    excludesSupported: true,
    matcherOptions: { wildCard: 'true', ignoreCase: 'true' },
    ...matcher,
  }))
  const accessTypes = (prefix) => [
    ...accesses.map((each) => ({
      name: prefix + each,
      category: /select|read/.test(each) ? 'READ' : 'UPDATE',
    })),
    { name: `${prefix}all`, impliedGrants: accesses.map((each) => prefix + each) },
  ]
  const select = named(['select'])
  const serviceDef = {
    name,
    resources,
    accessTypes: accessTypes(''),
    dataMaskDef: {
      accessTypes: select,
      resources: named(levels),
      maskTypes: named([...MASK_TYPES, 'MASK_NONE']),
    },
    rowFilterDef: { accessTypes: select, resources: named(levels.slice(0, -1)) },
  }
  const onTagsAlone = { accessTypes: named([`${name}:select`]), resources: named(['tag']) }
  const tagDef = {
    name: 'tag',
    resources: [{ name: 'tag', level: 1, matcherOptions: { wildCard: 'false', ignoreCase: 'false' } }],
    accessTypes: accessTypes(`${name}:`),
    dataMaskDef: {
      ...onTagsAlone,
      maskTypes: named([...MASK_TYPES, 'MASK_NONE'].map((each) => `${name}:${each}`)),
    },
    rowFilterDef: onTagsAlone,
    contextEnrichers: [
      { name: 'tags', enricher: 'org.apache.ranger.plugin.contextenricher.RangerTagEnricher' },
    ],
  }
  const tagPolicies = tags && { serviceName: 'tags', serviceDef: tagDef, policies: onTags }
  const document = { serviceName: 'trino', policyVersion: 1, serviceDef, tagPolicies, ...cache }
  expect(await ranger.load(JSON.stringify(document), JSON.stringify(tags))).toBe(1)
}

/** Asks all the questions of all the cases at once, and gives each case its own verdicts. */
async function verdictsFor(cases, time = NOW) {
  const all = await ranger.ask(
    cases.flatMap(({ person: [user, ...groups], questions }) =>
      questions.map((each) => ({ user, groups, time, ...each })),
    ),
  )
  return cases.map((each) => ({ ...each, verdicts: all.splice(0, each.questions.length) }))
}

test.each(
  Object.keys(SERVICES).flatMap((type) => [
    [type, 'without'],
    [type, 'with'],
  ]),
)(
  '%s, %s tags: never looser than Ranger, and the same wherever nothing is listed',
  async (type, tagging) => {
    const { levels, write } = SERVICES[type]
    const tables = NAMES.map((name) => knownTable(name, '', columnsOf(name)))
    // Without a wide allow, few restrictions would ever have a reader to restrict.
    const everything = Object.fromEntries(levels.map((key) => [key, '*']))
    const open = policy(99, everything, { policyItems: [item({ groups: ['public'] }, ['select', ...write])] })
    const seen = { allowed: 0, exact: 0, masked: 0, filtered: 0, zoned: 0, expiring: 0 }
    const seenByTag = { deny: 0, mask: 0, filter: 0, exact: 0 }
    const cases = PEOPLE.flatMap((person) =>
      NAMES.flatMap((name) =>
        columnsOf(name).map((column) => {
          const upTo = (count) => resourceOf(levels, name, column, count)
          const questions = [
            { access: 'select', resource: upTo() },
            { access: 'select', resource: upTo(), kind: 'mask' },
            { access: 'select', resource: upTo(-1), kind: 'filter' },
            { access: 'select', resource: upTo(-1) },
            ...['drop', ...write].map((access) => ({ access, resource: upTo(-1) })),
          ]
          return { person, name, column, questions }
        }),
      ),
    )

    const property = fc.asyncProperty(
      // Among many other policies, few tag policies would be exact.
      tablePolicies(SERVICES[type]).map((all) => (tagging === 'with' ? all.slice(0, 1) : all)),
      fc.constantFrom('plain', 'any', 'any, on unknown tables'),
      tagging === 'with' ? rarely(5).map((is) => !is) : fc.boolean(),
      tagging === 'with'
        ? fc.oneof(fc.constant(NO_ZONES), zonings(zoneResource(levels)))
        : zonings(zoneResource(levels)),
      tagging === 'with' ? taggings(type) : fc.constant({ onTags: [] }),
      fc.constantFrom(0, 0, 3, 9),
      async (random, mode, isOpen, { zones, assign }, { onTags, tags }, hoursLater) => {
        const areKnown = mode !== 'any, on unknown tables'
        const opening = [open, ...(zones.z1 ? [{ ...open, id: 98, zoneName: 'z1' }] : [])]
        const policies = [
          ...assign(mode === 'plain' ? plainly(random, write) : random),
          ...(isOpen ? opening : []),
        ]
        const byTag = mode === 'plain' ? onTags.slice(0, 1) : assign(onTags)
        await load(type, levels, ['select', 'drop', ...write], pluginCache(policies, zones), {
          onTags: byTag,
          tags,
        })
        // The rules of a sync must hold later too, should Ranger be away.
        const later = NOW + hoursLater * HOUR
        const ours = mirrored([...policies, ...byTag], {
          type,
          zones,
          tags,
          tables: areKnown ? tables : [],
          time: NOW,
          later,
        })
        const isExact = areKnown && ours.notes.length === 0
        seen.exact += Number(isExact)
        const answered = await verdictsFor(cases, later)
        const readable = new Set(
          answered
            .filter(({ verdicts }) => verdicts[0].allowed)
            .map(({ person, name }) => `${person} ${name}`),
        )
        for (const { person, name, column, verdicts } of answered) {
          const [read, { maskType }, { filter }, count, drop, ...writes] = verdicts
          const check = (what, given, inRanger) => {
            if (given ? !inRanger : isExact && inRanger)
              throw new Error(`${person} ${what} ${name}.${column}: ${given}, and in Ranger ${inRanger}`)
          }
          check('drop', ours.ask(person, name, 'drop').allowed, drop.allowed)
          check(
            'write',
            ours.ask(person, name, 'write').allowed,
            writes.every(({ allowed }) => allowed),
          )
          // `count(*)` asks about the table, and whoever can read a column can count its rows.
          const canCount = count.allowed || readable.has(`${person} ${name}`)
          check('counts', ours.ask(person, name).allowed, canCount)
          check('select', ours.reads(person, name, column), read.allowed)
          const select = ours.ask(person, name)
          for (const { kind } of [...select.denies, ...select.masks, ...select.filters].filter(
            selectsByTag,
          )) {
            seenByTag[kind] += Number(select.allows.length > 0)
            seenByTag.exact += Number(isExact)
          }
          if (!ours.reads(person, name, column)) continue

          const masks = select.masks.filter((rule) => coversColumn(rule, column)).map(({ mask }) => mask)
          const filters = select.filters.map((rule) => printFilter(rule.filter))
          const isAsHidden = masks.some((mask) => maskType && showsNoMore(mask, type, maskType))
          check('sees unmasked', maskType ? !isAsHidden : masks.length === 0, !maskType)
          if (isExact && maskType) expect(masks).toContain(EQUALS[maskType])
          check('sees unfiltered', filter ? !filters.includes(filter) : filters.length === 0, !filter)
          seen.allowed++
          seen.expiring += Number(select.allows.some(({ expiresAt }) => expiresAt))
          seen.zoned += Number(!!zones.z1)
          seen.masked += Number(!!maskType)
          seen.filtered += Number(!!filter)
        }
      },
    )
    await fc.assert(property, { numRuns: RUNS, seed: Number(process.env.MIRROR_SEED ?? 1) })
    const counts = tagging === 'with' ? seenByTag : seen
    for (const count of Object.values(counts)) expect(count, JSON.stringify(counts)).toBeGreaterThan(0)
  },
  600_000,
)

test('hdfs: a table is allowed only if Ranger allows every file in it', async () => {
  const tables = ['a/t', 'a/t2', 'b/t'].map((path) =>
    knownTable(path.replace('/', '.'), `hdfs://nn/wh/${path}`),
  )
  const paths = [
    '/',
    '*',
    '/*',
    '/wh',
    '/wh/',
    '/wh/*',
    '/wh/a',
    '/wh/A',
    '/wh/a/t',
    '/wh/a/t*',
    '/wh/?/t',
    '/wh/*/data',
    '/wh/a/t/data',
    '/wh/{USER}',
  ]
  const path = fc.record({
    values: fc.subarray(paths, { minLength: 1, maxLength: 2 }),
    isRecursive: fc.boolean(),
    isExcludes: rarely(9),
  })
  const cases = PEOPLE.flatMap((person) =>
    tables.map(({ name, location }) => ({
      person,
      name: name.slice(1).join('.'),
      questions: ['data/x', 'data', 'metadata/y'].map((file) => ({
        access: 'read',
        resource: { path: `${new URL(location).pathname}/${file}` },
      })),
    })),
  )
  let allowed = 0
  const property = fc.asyncProperty(
    numbered(fc.tuple(fc.record({ path }), accessFields(['read', 'write']))),
    zonings(fc.record({ path: fc.subarray(paths, { minLength: 1, maxLength: 2 }) })),
    some(fc.tuple(fc.constant('PII'), fc.record({ path })), 2).map((all) => serviceTags(...all)),
    some(accessFields(['read', 'write']), 1).map((all) => all.map((each) => onTag(50, 'PII', each, 'hdfs'))),
    async (random, { zones, assign }, tags, onTags) => {
      const policies = assign(random)
      const matcher = {
        matcher: 'org.apache.ranger.plugin.resourcematcher.RangerPathResourceMatcher',
        matcherOptions: { wildCard: 'true', ignoreCase: 'false' },
        recursiveSupported: true,
      }
      await load('hdfs', ['path'], ['read', 'write'], pluginCache(policies, zones), { matcher, onTags, tags })
      const ours = mirrored([...policies, ...onTags], { tables, zones, tags, time: NOW })
      for (const { person, name, verdicts } of await verdictsFor(cases)) {
        if (!ours.reads(person, name)) continue
        allowed++
        expect(
          verdicts.map((each) => each.allowed),
          `${person} ${name}`,
        ).not.toContain(false)
      }
    },
  )
  await fc.assert(property, { numRuns: RUNS, seed: Number(process.env.MIRROR_SEED ?? 1) })
  expect(allowed).toBeGreaterThan(0)
}, 600_000)

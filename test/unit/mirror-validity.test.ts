import { expect, test } from 'vitest'
import { rangerPolicySchema } from '../../src/mirror/ranger-policy.ts'
import { validityOf } from '../../src/mirror/validity.ts'
import { mirrored } from '../support/mirrored.ts'
import { ANALYSTS, allBut, item, masking, PUBLIC, policy, trino } from '../support/ranger-policies.ts'

const ADA = ['ada', 'analysts']
const time = Date.parse('2030-01-10T00:00:00Z')
const WEEK = { startTime: '2030/01/08 09:00:00', endTime: '2030/01/15 18:00:00', timeZone: 'Europe/Berlin' }
const END = Date.parse('2030-01-15T17:00:00Z')
const allow = (id, levels, fields = {}) =>
  policy(id, levels, { policyItems: [item(ANALYSTS)], validitySchedules: [WEEK], ...fields })
const during = (...validitySchedules) => allow(1, trino('s', 't'), { validitySchedules })

test('an allow whose schedule has started lasts until its end, with no further sync', () => {
  const at = (later) => mirrored([during(WEEK)], { time, later })
  expect(at(time).rules).toMatchObject([{ allow: ['select'], expires: '2030-01-15T18:00:00+01:00' }])
  expect(at(time).notes).toEqual([])
  expect([END - 1, END].map((later) => at(later).reads(ADA, 's.t'))).toEqual([true, false])
  expect(mirrored([during(WEEK)], { time: END })).toMatchObject({ rules: [], notes: [] })
})

test.each([
  ['UTC', '2030/07/01 00:00:00', '2030-07-01T00:00:00Z'],
  ['Europe/Berlin', '2030/07/01 00:00:00', '2030-07-01T00:00:00+02:00'],
  ['Asia/Kolkata', '2030/07/01 00:00:00', '2030-07-01T00:00:00+05:30'],
  ['US/Pacific', '2030/02/01 00:00:00', '2030-02-01T00:00:00-08:00'],
  ['Etc/GMT+5', '2030/07/01 00:00:00', '2030-07-01T00:00:00-05:00'],
  ['GMT+05:00', '2030/07/01 00:00:00', '2030-07-01T00:00:00+05:00'],
  ['UTC', '9999/12/31 23:59:59', '9999-12-31T23:59:59Z'],
])('%s %s is %s', (timeZone, endTime, expires) => {
  expect(mirrored([during({ timeZone, endTime })], { time }).rules).toMatchObject([{ expires }])
})

test.each([
  [[{ ...WEEK, timeZone: undefined }], /no time zone/],
  [[{ ...WEEK, timeZone: 'europe/berlin' }], /cannot be read/],
  [[{ ...WEEK, timeZone: 'Europe/BerLin' }], /cannot be read/],
  [[{ ...WEEK, timeZone: 'Mars/Olympus' }], /cannot be read/],
  [[{ ...WEEK, timeZone: 'IST' }], /cannot be read/],
  [[{ ...WEEK, endTime: '2030/02/30 00:00:00' }], /cannot be read/],
  [[{ ...WEEK, startTime: 'soon' }], /cannot be read/],
  [[{ ...WEEK, endTime: '2030/03/31 09:00:00' }], /change of the clocks/],
  [[{ ...WEEK, endTime: '' }], /no end/],
  [[{ ...WEEK, startTime: '2030/01/10 01:00:01' }], /starts at 2030-01-10T01:00:01\+01:00/],
  [[{ ...WEEK, recurrences: [{ interval: { hours: 8 } }] }], /recurs/],
  [[WEEK, WEEK], /several periods/],
])('the schedule %j gives nothing, and says why', (schedules, why) => {
  expect(mirrored([during(...schedules)], { time })).toMatchObject({
    rules: [],
    notes: [expect.stringMatching(why)],
  })
})

test('a schedule that an earlier release stored, without its zone and recurrences, is not exact', () => {
  const { startTime, endTime } = WEEK
  const stored = { ...rangerPolicySchema.parse(during()), validitySchedules: [{ startTime, endTime }] }
  expect(validityOf(stored, time).type).toBe('inexact')
})

test('a condition still stops an allow with an exact schedule', () => {
  const conditions = [{ type: 'ip-range', values: ['10.*'] }]
  expect(mirrored([allow(1, trino('s', 't'), { conditions })], { time }).rules).toEqual([])
})

test('a restriction outlasts its schedule, and says so', () => {
  for (const fields of [
    { denyPolicyItems: [item(PUBLIC)] },
    { dataMaskPolicyItems: [masking(PUBLIC, 'MASK')] },
  ]) {
    const scheduled = policy(1, trino('s', 't', 'id'), { ...fields, validitySchedules: [WEEK] })
    for (const { rules, notes } of [time, END].map((at) => mirrored([scheduled], { time: at }))) {
      expect(rules.map(({ expires }) => expires)).toEqual([undefined])
      expect(notes).toEqual([expect.stringMatching(/goes on restricting/)])
    }
  }
})

test('an expiring allow spares nobody from the deny that an exclusion list becomes', () => {
  const lasting = allow(2, trino('s', allBut('t')), { validitySchedules: [] })
  expect(mirrored([during(WEEK), lasting], { time, later: END }).reads(ADA, 's.t')).toBe(false)
  expect(mirrored([during(), lasting], { time, later: END }).reads(ADA, 's.t')).toBe(true)
})

test('an expiring allow with an exclusion list expires, and its deny does not', () => {
  const { rules } = mirrored([allow(1, trino('s', allBut('t')))], { time })
  expect(rules.map(({ table, deny, expires }) => [table, Boolean(deny), Boolean(expires)])).toEqual([
    ['lake.s.*', false, true],
    ['lake.s.t', true, false],
  ])
})

test('a lasting allow stays beside an equal one that expires', () => {
  expect(mirrored([during(WEEK), { ...during(), id: 2 }], { time, later: END }).reads(ADA, 's.t')).toBe(true)
})

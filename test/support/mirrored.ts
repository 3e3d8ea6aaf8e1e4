import { mirrorsSchema } from '../../src/config/mirrors.ts'
import { rangerPolicySchema, rangerRoleSchema, zoneEntry } from '../../src/mirror/ranger-policy.ts'
import { withTags } from '../../src/mirror/service-tags.ts'
import { translate } from '../../src/mirror/translate.ts'
import { decide, mayReadColumn } from '../../src/policy/decide.ts'
import { tableTarget } from '../../src/policy/names.ts'
import { Policy, userPrincipal } from '../../src/policy/policy.ts'
import { resolve } from '../../src/policy/resolve.ts'
import { parseRule } from '../../src/policy/rule.ts'

export const knownTable = (name, location = '', columns = ['id', 'ssn']) => ({
  kind: 'table',
  state: 'active',
  name: ['lake', ...name.split('.')],
  location,
  columns: columns.map((column, id) => ({ id, name: column })),
})

/** Translates Ranger's JSON as an enforced mirror would, at `time`, and answers questions about the result `later`. */
export function mirrored(
  policies,
  {
    tables = [],
    roles = [],
    ownRoles = [],
    zones = {},
    tags = undefined,
    time = undefined,
    later = time,
    ...settings
  } = {},
) {
  const [mirror] = mirrorsSchema.parse([
    { name: 'old', file: 'unread', service: 'trino', catalogs: { iceberg: 'lake' }, ...settings },
  ])
  const set = {
    policies: [
      ...rangerPolicySchema.array().parse(policies),
      ...Object.entries(zones).map((zone) => zoneEntry(...zone)),
    ],
    roles: rangerRoleSchema.array().parse(roles),
  }
  const translations = translate(mirror, tags ? withTags(set, tags, 'tags') : set, {
    tables,
    roles: ownRoles,
    time,
  })
  const rules = translations.flatMap((each) => each.rules)
  const policy = new Policy()
  for (const rule of rules) policy.putRule(parseRule({ ...rule, origin: 'ranger', source: 'old' }))
  for (const guard of translations.flatMap((each) => each.guards)) policy.guards.set(guard.id, guard)

  const ask = ([user, ...groups], name, action = 'select') =>
    decide(
      resolve({ policy, time: later }, tableTarget(['lake', ...name.split('.')])),
      userPrincipal(user, groups, 'engine'),
      action,
    )
  return {
    policy,
    rules,
    notes: translations.flatMap((each) => each.notes),
    ask,
    reads: (who, name, column = 'id') => mayReadColumn(ask(who, name), column),
  }
}

// Seeded policies as release 0.1.0 took them, on tables with nested columns and dotted names, and what they come to.
import { edited, FIRST_SCHEMA } from './nested-schemas.ts'
import { seeded } from './random.ts'

const FROM = ['lake', 'sales', 'orders']
const DESTINATIONS = [
  ['lake', 'sales', 'other'],
  ['lake', 'hr', 'orders'],
]
const SCOPES = [
  ...['orders', 'orders', 'orders', 'other', 'o*'].map((table) => ({ table: `lake.sales.${table}` })),
  ...['lake', 'lake.sales', 'lake.hr'].map((namespace) => ({ namespace })),
]
const READERS = [
  ['ada', ['g'], 'catalog'],
  ['bob', [], 'engine'],
]
const NAMES = ['a', 'b', 'c', 'e', 'ab', 'x.y', 'x.z']

/** With `dotted`, rules also list those, which may be the paths of fields. */
export function releasedCase(seed, dotted = []) {
  const { below, pick } = seeded(seed)
  const names = [...NAMES, ...dotted.filter((name) => !name.includes('*'))]
  const columns = () =>
    [0, 1].slice(below(2)).map(() => pick([...NAMES, 'A', '*', 'a*', '*b', 'x*', 'x.*', '"x.y"', ...dotted]))
  const actions = () => [pick(['describe', 'select', 'select', 'write', 'all'])]
  const effects = [
    () => ({ allow: actions(), via: pick(['any', 'catalog', 'engine']) }),
    () => ({ allow: ['select'], columns: columns() }),
    () => ({ deny: actions() }),
    () => ({ deny: ['select'], columns: columns() }),
    () => ({ mask: pick(['hash', 'nullify']), columns: columns() }),
    () => ({ mask: pick(['redact', { column: pick(names) }]), columns: columns() }),
    () => ({ filter: pick([`"${pick(names)}" = 'x'`, "e > 1 OR NOT a IN ('x')"]) }),
  ]
  const rules = Array.from({ length: 1 + below(6) }, (_, index) => ({
    id: `r${index}`,
    ...pick(effects)(),
    ...pick(SCOPES),
    to: [pick(['everyone', 'everyone', 'group:g', 'user:bob'])],
    except: pick([[], [], [], ['user:ada']]),
    follow: below(10) ? 'table' : 'name',
  }))
  if (below(4)) rules.push({ id: 'read', allow: ['select'], namespace: 'lake', to: ['everyone'] })

  const schemas = [[...FIRST_SCHEMA, { id: 16, name: 'x.y', type: 'string', required: false }]]
  for (let left = 1 + below(6); left > 0; left--) {
    const kind = pick(['rename', 'rename', 'rename', 'swap', 'drop', 'add', 'add struct', 'go back'])
    schemas.push(edited(schemas.at(-1), schemas, { kind, at: below(1000), name: pick(names) }))
  }
  return { rules, schemas }
}

const ids = (rules) => rules.map(({ id }) => id).join()
const refusalText = ({ refusal }) => refusal && `${refusal.reason} ${ids(refusal.rows)}`
const stored = (rules) =>
  rules
    .map(({ stored: { id, columns, filter, mask } }) =>
      [id, columns, filter, mask?.column].filter(Boolean).join(' '),
    )
    .join()
const text = (parts) =>
  Object.entries(parts)
    .flatMap(([key, value]) => (value ? `${key}=${value}` : []))
    .join('; ')

/** `code` is a release's functions behind one set of names. The last schema is the change that is planned. */
export function outcomesOf(code, { rules, schemas }) {
  const [before, after] = [schemas.slice(0, -1), schemas].map(code.historyOf)
  const known = code.knownOf(rules, before)
  const decisions = READERS.map((reader) => {
    const ask = (action) => code.decide(known, reader, action, FROM)
    const select = ask('select')
    const { filters, masks } = code.bind(select, before)
    return text({
      may: ['describe', 'select', 'write', 'register'].filter((action) => ask(action).allowed).join(),
      raw: code.hasRawAccess(select, before),
      reads: [...before.columns, ...before.formerColumns]
        .filter(({ name }) => code.mayRead(select, before, name))
        .map(({ name }) => name)
        .join(),
      masks: [...masks].map(([{ name }, { type }]) => `${name}:${type}`).join(),
      filters: filters ? filters.map(({ op, column }) => column?.id ?? op).join() : 'false',
    })
  })
  const moves = DESTINATIONS.map((to) => {
    const plan = code.planMove(known, FROM, to)
    const lists = ['copies', 'moves', 'merged', 'left', 'gained', 'imposed'].map((key) => [
      key,
      ids(plan[key]),
    ])
    return text({ refusal: refusalText(plan), ...Object.fromEntries(lists) })
  })
  const plan = code.planColumnMove(known.policy, FROM, before, after)
  const change = text({
    refusal: refusalText(plan),
    copies: stored(plan.copies),
    rewritten: stored(plan.rewritten),
    left: ids(plan.left),
    gained: ids(plan.gained),
  })
  return { decisions, moves, change, effect: code.effectKey(known.policy.rules.get('r0')) }
}

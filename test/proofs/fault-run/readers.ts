// Three ways for `carl` and `eve` to get at a table. Each reader tries one name, and says of each restriction whether
// it was `enforced` or `missing`, or the read was `refused` before that could show.
import { Client, tablePath } from '../../support/client.ts'
import { attempt, NO_ANSWER } from './calls.ts'
import { FEED_SECRET } from './cluster.ts'
import { MASKED_COLUMN } from './tables.ts'

const NOT_LOADED = { load: 'refused' }

const verdict = (isEnforced) => (isEnforced ? 'enforced' : 'missing')
const ofAnswer = ({ status, body }, isEnforced) => (status === 200 ? verdict(isEnforced(body)) : 'refused')

async function loads(cluster, user, name) {
  return (await attempt(cluster, user, (client) => client.load(name))).status === 200
}

export async function readDirectly({ cluster }, name) {
  const [hasCarl, hasEve, rules] = await Promise.all([
    loads(cluster, 'carl', name),
    loads(cluster, 'eve', name),
    attempt(cluster, 'eve', (eve) => eve.post(`${tablePath(name)}/auth`, {})),
  ])
  return {
    deny: hasCarl ? 'missing' : 'refused',
    'bar on raw access': hasEve ? 'missing' : 'refused',
    filter: ofAnswer(rules, ({ filter }) => filter.length > 0),
    mask: ofAnswer(rules, ({ columnMasking }) => MASKED_COLUMN in columnMasking),
  }
}

/** An engine loads the table as itself, and then checks its user. */
export async function readThroughRanger({ cluster, plugin }, name) {
  if (!(await loads(cluster, 'ranger', name))) return NOT_LOADED
  const [carl, eve] = ['carl', 'eve'].map((user) => plugin.decide(user, name, MASKED_COLUMN))
  return {
    deny: verdict(carl.isDenied),
    filter: eve.isDenied ? 'refused' : verdict(eve.filter),
    mask: eve.isDenied ? 'refused' : verdict(eve.mask),
  }
}

/** Each question may reach another replica than the load did. */
export async function readThroughOpa({ cluster }, name) {
  if (!(await loads(cluster, 'opa', name))) return NOT_LOADED
  const [schemaName, tableName] = name.split('.')
  const table = { catalogName: 'iceberg', schemaName, tableName }
  const ask = (route, user, operation, resource) => {
    const input = { context: { identity: { user, groups: [] } }, action: { operation, resource } }
    const feed = new Client(cluster.anyReplica().url)
    return feed.post(`/opa/opa/${FEED_SECRET}/${route}`, { input }).catch(() => NO_ANSWER)
  }
  const [allowed, filters, mask] = await Promise.all([
    ask('allow', 'carl', 'SelectFromColumns', { table: { ...table, columns: [MASKED_COLUMN] } }),
    ask('row-filters', 'eve', 'GetRowFilters', { table }),
    ask('column-mask', 'eve', 'GetColumnMask', { column: { ...table, columnName: MASKED_COLUMN } }),
  ])
  return {
    deny: ofAnswer(allowed, ({ result }) => result === false),
    filter: ofAnswer(filters, ({ result }) => result.length > 0),
    mask: ofAnswer(mask, ({ result }) => result?.expression),
  }
}

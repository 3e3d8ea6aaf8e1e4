// The policies that come from the engine's configuration, not from rules.
import { UNIT_SEPARATOR } from '../../../iceberg/names.ts'
import { membersOf } from '../../../policy/policy.ts'
import { EVERYONE } from '../../../policy/subjects.ts'
import { accessTypesOf, DESCRIBE } from './dialect.ts'
import type { Feed } from './feed.ts'
import { PRIORITY } from './model.ts'
import { nameable } from './subjects.ts'
import { ANY_NAME } from './values.ts'

const FOR_ALL = { to: [EVERYONE], except: [] }
const EVERY_COLUMN = { tables: ['*'], columns: ['*'] }

/** Unicode's White_Space. */
const SPACES = [
  ...'\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000',
]

/**
 * A plugin checks a schema as it was typed. Its engine then trims each level and leaves out empty ones, and
 * the REST client sends a unit separator as a break between levels, so the table has other rules.
 */
const RESPELLED_SCHEMAS = [
  ...['.*', '*.', '*..*', `*${UNIT_SEPARATOR}*`],
  ...SPACES.flatMap((space) => [`${space}*`, `*${space}`, `*.${space}*`, `*${space}.*`]),
]

export function addBaseline(feed: Feed): void {
  const { engine, dialect, roles } = feed
  const catalogs = Object.keys(engine.catalogs)
  const settings = {
    catalogs,
    allowsOtherCatalogs: engine.otherCatalogs === 'allow',
    admins: nameable(membersOf(roles, engine.admins), false),
    impersonators: nameable(membersOf(roles, engine.impersonators), false),
  }
  for (const { name, resources, accesses, to } of dialect.baseline(settings)) {
    const items = [{ subjects: to, accesses }]
    if (to.length > 0) feed.add({ name, type: 'allow', priority: PRIORITY.baseline, resources, items })
  }

  if (dialect.systemSchema) {
    // A filter or mask on the whole catalog would otherwise empty the engine's own listings.
    const selector = { catalogs, schemas: [dialect.systemSchema], tables: ['*'] }
    const raw = { items: [{ subjects: [EVERYONE], sql: '' }] }
    feed.addRewrite('list tables', selector, PRIORITY.baseline, raw)
    feed.addRewrite('list tables', { ...selector, columns: ['*'] }, PRIORITY.baseline, raw)
  }
  const denySchemas = (name: string, schemas: readonly string[]) =>
    feed.addAccess(
      { catalogs, schemas, ...EVERY_COLUMN },
      { name, effect: 'deny', priority: PRIORITY.deny, ...FOR_ALL, accesses: accessTypesOf(dialect) },
    )
  if (dialect.skipsLongNames) denySchemas('nested namespaces', ['*.*'])
  else denySchemas('other spellings of schemas', RESPELLED_SCHEMAS)
  if (feed.observed.length > 0) addObserved(feed)
}

function addObserved(feed: Feed): void {
  const { observed: catalogs, dialect } = feed
  const name = 'observed catalogs'
  const open = { name, effect: 'allow', priority: PRIORITY.baseline, ...FOR_ALL } as const
  const accesses = [DESCRIBE, ...Object.values(dialect.accesses).flat()]
  feed.addAccess({ catalogs, schemas: [ANY_NAME], ...EVERY_COLUMN }, { ...open, accesses })
  feed.addAccess({ catalogs }, { ...open, accesses: dialect.createOnCatalog ?? [] })
}

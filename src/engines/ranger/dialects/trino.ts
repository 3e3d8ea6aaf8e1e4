// Trino's own Ranger plugin.
import { NAMING } from '../../../sql/names.ts'
import {
  accessTypesOf,
  anyOf,
  type BaselinePolicy,
  type EngineSettings,
  type RangerDialect,
} from '../compile/dialect.ts'
import type { Resources } from '../compile/model.ts'

const EVERYONE = ['everyone']
const SYSTEM = { catalog: { values: ['system'] } }
const RUNTIME = { ...SYSTEM, schema: { values: ['runtime'] } }
const COLUMNS = anyOf('table', 'column')

export const trino: RangerDialect = {
  ...NAMING.trino,
  catalog: 'catalog',
  schema: 'schema',
  otherResources: {
    sessionproperty: 'catalog',
    procedure: 'schema',
    schemafunction: 'schema',
    trinouser: '',
    systemproperty: '',
    queryid: '',
    sysinfo: '',
  },
  tokenResources: ['trinouser'],
  accesses: {
    describe: ['show'],
    select: ['select'],
    write: ['insert', 'delete'],
    alter: ['alter'],
    create: ['create'],
    drop: ['drop'],
    // register_table is checked as a procedure, without the table's name.
    register: [],
  },
  otherAccesses: ['impersonate', 'execute', 'read_sysinfo', 'write_sysinfo'],
  revealingColumns: ['$path', '$partition'],
  baseline: (settings) => [...forEveryone(settings), ...forAdmins(settings), ...forOtherCatalogs(settings)],
}

function forEveryone({ catalogs }: EngineSettings): BaselinePolicy[] {
  const allow = (name: string, access: string, resources: Resources) => ({
    name,
    resources,
    accesses: [access],
    to: EVERYONE,
  })
  const ours = { catalog: { values: catalogs } }
  const listings = { values: ['information_schema', 'jdbc', 'metadata'] }
  return [
    allow('run queries', 'execute', anyOf('queryid')),
    allow('be oneself', 'impersonate', { trinouser: { values: ['{USER}'] } }),
    allow('set session properties', 'alter', anyOf('systemproperty')),
    allow('set catalog session properties', 'alter', { ...ours, ...anyOf('sessionproperty') }),
    // Trino filters the rows of these by what the user may see.
    allow('list tables', 'select', { ...ours, schema: { values: ['information_schema'] }, ...COLUMNS }),
    allow('list catalogs', 'select', { ...SYSTEM, schema: listings, ...COLUMNS }),
    allow('list own queries', 'select', { ...RUNTIME, table: { values: ['queries'] }, ...anyOf('column') }),
    // These two ask again, about the query's owner and about dropping the table.
    allow('kill own queries', 'execute', { ...RUNTIME, procedure: { values: ['kill_query'] } }),
    allow('unregister tables', 'execute', {
      ...ours,
      schema: { values: ['system'] },
      procedure: { values: ['unregister_table'] },
    }),
  ]
}

function forAdmins({ admins, impersonators }: EngineSettings): BaselinePolicy[] {
  const allow = (accesses: string[], resources: Resources) => ({
    name: 'admins',
    resources,
    accesses,
    to: admins,
  })
  return [
    allow(['read_sysinfo', 'write_sysinfo'], anyOf('sysinfo')),
    allow(['select', 'show'], { ...SYSTEM, ...anyOf('schema'), ...COLUMNS }),
    allow(['execute'], { ...SYSTEM, ...anyOf('schema', 'procedure') }),
    { name: 'impersonators', resources: anyOf('trinouser'), accesses: ['impersonate'], to: impersonators },
  ]
}

function forOtherCatalogs({ catalogs, allowsOtherCatalogs }: EngineSettings): BaselinePolicy[] {
  if (!allowsOtherCatalogs) return []
  const catalog = { values: [...catalogs, 'system'], isExcludes: true }
  // With `*` for the schema, the policy would also match requests to create and drop the catalog itself.
  const schema = { values: ['?*'] }
  const leaves: Resources[] = [
    { schema, ...COLUMNS },
    { schema, ...anyOf('procedure') },
    { schema, ...anyOf('schemafunction') },
    { sessionproperty: schema },
  ]
  return leaves.map((below) => ({
    name: 'other catalogs',
    resources: { catalog, ...below },
    accesses: accessTypesOf(trino),
    to: EVERYONE,
  }))
}

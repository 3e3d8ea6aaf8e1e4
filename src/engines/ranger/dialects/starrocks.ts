// StarRocks with `access_control = ranger`, where Ranger decides system privileges too.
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
const COLUMNS = anyOf('table', 'column')
const INTERNAL = 'default_catalog'
const IN_DATABASE = ['view', 'materialized_view', 'function']
const GLOBAL = ['system', 'resource', 'resource_group', 'storage_volume', 'warehouse', 'global_function']
const SYSTEM_ACCESSES = [
  ...['grant', 'node', 'operate', 'plugin', 'file', 'blacklist', 'repository', 'usage'],
  ...['external catalog', 'resource', 'resource group', 'global function', 'storage volume', 'warehouse'].map(
    (thing) => `create ${thing}`,
  ),
]

export const starrocks: RangerDialect = {
  ...NAMING.starrocks,
  catalog: 'catalog',
  schema: 'database',
  otherResources: Object.fromEntries([
    ...IN_DATABASE.map((name) => [name, 'database']),
    ...[...GLOBAL, 'user'].map((name) => [name, '']),
  ]),
  accesses: {
    describe: [],
    select: ['select'],
    write: ['insert', 'update', 'delete', 'refresh'],
    alter: ['alter'],
    create: ['create table', 'create view'],
    drop: ['drop'],
    register: [],
  },
  otherAccesses: [
    ...SYSTEM_ACCESSES,
    ...['impersonate', 'export', 'create database', 'create function', 'create materialized view'],
  ],
  createOnCatalog: ['create database'],
  baseline: (settings) => [...forEveryone(settings), ...forAdmins(settings), ...forOtherCatalogs(settings)],
}

function forEveryone({ catalogs }: EngineSettings): BaselinePolicy[] {
  const catalog = { values: [...catalogs, INTERNAL] }
  const listings = { catalog, database: { values: ['information_schema'] }, ...COLUMNS }
  return [
    { name: 'use catalogs', resources: { catalog }, accesses: ['usage'], to: EVERYONE },
    { name: 'use warehouses', resources: anyOf('warehouse'), accesses: ['usage'], to: EVERYONE },
    { name: 'list tables', resources: listings, accesses: ['select'], to: EVERYONE },
  ]
}

function forAdmins({ admins, impersonators }: EngineSettings): BaselinePolicy[] {
  const accesses = [...SYSTEM_ACCESSES, 'alter', 'drop']
  return [
    ...[...GLOBAL, 'catalog'].map((level) => ({
      name: 'admins',
      resources: anyOf(level),
      accesses,
      to: admins,
    })),
    { name: 'impersonators', resources: anyOf('user'), accesses: ['impersonate'], to: impersonators },
  ]
}

function forOtherCatalogs({ catalogs, allowsOtherCatalogs }: EngineSettings): BaselinePolicy[] {
  if (!allowsOtherCatalogs) return []
  const catalog = { values: catalogs, isExcludes: true }
  // With `*` for the database, the policy would also match a request to drop the catalog itself.
  const database = { values: ['?*'] }
  const allow = (resources: Resources, accesses: string[]) => ({
    name: 'other catalogs',
    resources,
    accesses,
    to: EVERYONE,
  })
  return [
    allow({ catalog }, ['usage', 'create database']),
    ...[COLUMNS, ...IN_DATABASE.map((level) => anyOf(level))].map((below) =>
      allow({ catalog, database, ...below }, accessTypesOf(starrocks)),
    ),
  ]
}

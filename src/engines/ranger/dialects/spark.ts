// Kyuubi's authorization extension for Spark, which uses Hive's resources.
import { NAMING } from '../../../sql/names.ts'
import { anyOf, DESCRIBE, type RangerDialect } from '../compile/dialect.ts'

const EVERYONE = ['everyone']

export const spark: RangerDialect = {
  ...NAMING.spark,
  catalog: undefined,
  schema: 'database',
  otherResources: { udf: 'database', url: '' },
  accesses: {
    describe: [],
    select: ['select'],
    write: ['update'],
    alter: ['alter'],
    create: ['create'],
    drop: ['drop'],
    register: [],
  },
  otherAccesses: ['read', 'write', 'tempudfadmin'],
  skipsViews: true,
  filtersSeeMasks: true,
  // A command quotes a namespace that is not a plain word. A read does not.
  schemaSpellings: (value) =>
    value === '?*' || /^(?!\d+$)\w+$/.test(value) ? [value] : [value, `\`${value}\``],
  columnsAskedFor: (name) => name.split(',').filter(Boolean),
  baseline: ({ admins }) => [
    { name: 'admins', resources: anyOf('url'), accesses: ['read', 'write', 'tempudfadmin'], to: admins },
    // A JDBC session starts with `USE default`.
    {
      name: 'start sessions',
      resources: { database: { values: ['default'] } },
      accesses: [DESCRIBE],
      to: EVERYONE,
    },
    // Expiring snapshots and purging read `….metadata.json#all_manifests`, which the plugin splits at its dots.
    {
      name: 'clean up files',
      resources: {
        database: { values: ['metadata'] },
        table: { values: ['json#all_manifests'] },
        ...anyOf('column'),
      },
      accesses: ['select'],
      to: EVERYONE,
    },
  ],
}

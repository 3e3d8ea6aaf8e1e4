import {
  type Catalog,
  type ConfigFiles,
  type EngineSetup,
  hadoopXml,
  properties,
  rangerPluginSettings,
} from './files.ts'

const EXTENSIONS = [
  'org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
  'org.apache.kyuubi.plugin.spark.authz.ranger.RangerSparkExtension',
]

/** Each keeps the engine's credential, or files that no rule covers, from someone who writes SQL. */
const GUARDS = {
  'spark.sql.runSQLOnFiles': 'false',
  'spark.sql.variable.substitute': 'false',
  'spark.sql.redaction.options.regex': '(?i)url|credential',
}

export function sparkFiles(setup: EngineSetup): ConfigFiles {
  const catalogs = Object.assign({}, ...setup.catalogs.map((catalog) => catalogSettings(setup, catalog)))
  const defaults = properties({
    'spark.sql.extensions': EXTENSIONS.join(','),
    ...catalogs,
    ...GUARDS,
    // With Hive's catalog, a temporary function can take the name of one that a mask calls.
    'spark.sql.catalogImplementation': 'in-memory',
    'spark.redaction.regex': '(?i)secret|password|token|access[.]?key|credential',
    'spark.kyuubi.conf.restricted.list': [
      'spark.sql.optimizer.excludedRules',
      ...Object.keys({ ...GUARDS, ...catalogs }),
    ].join(','),
  })
  const missing = setup.credential
    ? []
    : setup.catalogs.map(({ name }) => `# Also set spark.sql.catalog.${name}.credential=ID:SECRET\n`)
  return {
    'conf/spark-defaults.conf': [...missing, defaults].join(''),
    'conf/ranger-spark-security.xml': hadoopXml(rangerPluginSettings('spark', setup)),
    'conf/ranger-spark-audit.xml': hadoopXml({ 'xasecure.audit.is.enabled': 'false' }),
  }
}

function catalogSettings({ url, credential }: EngineSetup, { name, warehouse }: Catalog) {
  const options = {
    type: 'rest',
    uri: url,
    warehouse,
    'oauth2-server-uri': `${url}/v1/oauth/tokens`,
    ...(credential && { credential: `${credential.id}:${credential.secret}` }),
    // A cached table is read without a load, and so without passing the fence.
    'cache-enabled': 'false',
    // Spark replaces the message of a 409 with "already exists".
    'header.X-Holdfast-Refusal-Status': '422',
  }
  const prefix = `spark.sql.catalog.${name}`
  return {
    [prefix]: 'org.apache.iceberg.spark.SparkCatalog',
    ...Object.fromEntries(Object.entries(options).map(([key, value]) => [`${prefix}.${key}`, value])),
  }
}

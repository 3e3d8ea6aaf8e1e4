import { type Catalog, type ConfigFiles, type EngineSetup, hadoopXml, rangerPluginSettings } from './files.ts'

export function starrocksFiles(setup: EngineSetup): ConfigFiles {
  return {
    'conf/fe.conf': 'access_control = ranger\n',
    'conf/ranger-starrocks-security.xml': hadoopXml(rangerPluginSettings('starrocks', setup)),
    'conf/ranger-starrocks-audit.xml': hadoopXml({ 'xasecure.audit.is.enabled': 'false' }),
    'catalogs.sql': setup.catalogs.map((catalog) => createCatalog(setup, catalog)).join('\n'),
  }
}

function createCatalog({ url, credential }: EngineSetup, { name, warehouse }: Catalog) {
  const options = {
    type: 'iceberg',
    'iceberg.catalog.type': 'rest',
    'iceberg.catalog.uri': url,
    'iceberg.catalog.warehouse': warehouse,
    'iceberg.catalog.security': 'oauth2',
    'iceberg.catalog.oauth2.server-uri': `${url}/v1/oauth/tokens`,
    'iceberg.catalog.oauth2.credential': credential ? `${credential.id}:${credential.secret}` : 'ID:SECRET',
    // A cached table is read without a load, and so without passing the fence.
    enable_iceberg_metadata_cache: 'false',
  }
  const text = (value: string) => `"${value.replace(/["\\]/g, '\\$&')}"`
  const lines = Object.entries(options).map(([key, value]) => `  ${text(key)} = ${text(value)}`)
  return `CREATE EXTERNAL CATALOG \`${name.replaceAll('`', '``')}\` PROPERTIES (\n${lines.join(',\n')}\n);\n`
}

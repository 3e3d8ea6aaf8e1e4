import {
  type ConfigFiles,
  CREDENTIAL_VARIABLE,
  type EngineSetup,
  hadoopXml,
  properties,
  rangerPluginSettings,
  SECRET_VARIABLE,
} from './files.ts'

const RANGER_FILE = 'etc/ranger-trino-security.xml'

export function trinoFiles(setup: EngineSetup): ConfigFiles {
  const catalogs = setup.catalogs.map(({ name, warehouse }) => [
    `etc/catalog/${name}.properties`,
    catalogFile(setup, warehouse),
  ])
  return { ...Object.fromEntries(catalogs), ...(setup.engine.kind === 'opa' ? opa(setup) : ranger(setup)) }
}

function catalogFile({ url, credential }: EngineSetup, warehouse: string): string {
  return properties({
    'connector.name': 'iceberg',
    'iceberg.catalog.type': 'rest',
    'iceberg.rest-catalog.uri': url,
    'iceberg.rest-catalog.warehouse': warehouse,
    'iceberg.rest-catalog.nested-namespace-enabled': 'true',
    'iceberg.rest-catalog.security': 'OAUTH2',
    'iceberg.rest-catalog.oauth2.server-uri': `${url}/v1/oauth/tokens`,
    'iceberg.rest-catalog.oauth2.credential': credential
      ? `${credential.id}:${credential.secret}`
      : `\${ENV:${CREDENTIAL_VARIABLE}}`,
  })
}

function opa({ engine, url, secret }: EngineSetup): ConfigFiles {
  const feed = `${url}/opa/${engine.name}/${secret ? encodeURIComponent(secret) : `\${ENV:${SECRET_VARIABLE}}`}`
  return {
    'etc/access-control.properties': properties({
      'access-control.name': 'opa',
      'opa.policy.uri': `${feed}/allow`,
      'opa.policy.batched-uri': `${feed}/batch`,
      'opa.policy.row-filters-uri': `${feed}/row-filters`,
      'opa.policy.batch-column-masking-uri': `${feed}/column-masks`,
    }),
  }
}

function ranger(setup: EngineSetup): ConfigFiles {
  return {
    'etc/access-control.properties': properties({
      'access-control.name': 'ranger',
      'ranger.service.name': setup.engine.name,
      'ranger.plugin.config.resource': RANGER_FILE,
    }),
    [RANGER_FILE]: hadoopXml(rangerPluginSettings('trino', setup)),
  }
}

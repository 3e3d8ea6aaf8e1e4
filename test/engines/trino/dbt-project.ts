import { join } from 'node:path'
import { run } from '../../../peers/process.ts'
import { pythonBin } from '../../../peers/python.ts'
import { folderWith } from '../../support/terminal.ts'

// Later releases of dbt-core download a parser from outside PyPI as they install.
const DBT = ['dbt-trino==1.10.6', 'dbt-core~=1.10.0']

/** Table models from queries by name. The result builds them all, with its argument in a last column, `build`. */
export async function dbtProject(trino, user, schema, queries) {
  const dbt = join(await pythonBin('dbt', DBT), 'dbt')
  const { hostname: host, port } = new URL(trino.url)
  const target = {
    type: 'trino',
    method: 'none',
    user,
    host,
    port: Number(port),
    database: 'iceberg',
    schema,
  }
  const models = Object.entries(queries).map(([name, query]) => [
    `models/${name}.sql`,
    `{{ config(materialized='table') }} SELECT *, {{ var('build') }} AS build FROM (${query})`,
  ])
  const cwd = folderWith({
    'profiles.yml': JSON.stringify({ shop: { target: 'test', outputs: { test: target } } }),
    'dbt_project.yml': JSON.stringify({
      name: 'shop',
      profile: 'shop',
      flags: { send_anonymous_usage_stats: false },
    }),
    ...Object.fromEntries(models),
  })
  const env = { ...process.env, DO_NOT_TRACK: '1' }
  return (number) => run(dbt, ['run', '--vars', `{build: ${number}}`], { cwd, env })
}

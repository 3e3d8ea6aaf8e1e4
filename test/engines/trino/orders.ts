import { createHash } from 'node:crypto'
import { vi } from 'vitest'

export const sha256 = (text) => createHash('sha256').update(text).digest('hex')

export const RAW = [
  [1, 'ann@secret.example', 'eu'],
  [2, 'bob@secret.example', 'us'],
  [3, 'cyd@secret.example', 'eu'],
]
export const HASHED = RAW.map(([id, email, region]) => [id, sha256(email), region])
export const HASHED_EU = HASHED.filter(([, , region]) => region === 'eu')

export const valuesOf = (rows) =>
  `SELECT * FROM (VALUES ${rows.map(([id, email, region]) => `(${id}, VARCHAR '${email}', VARCHAR '${region}')`)}) AS t (id, email, region)`

export const DENIED = /^Access Denied/

/** Gives a Ranger plugin time to poll. Only a restriction holds a load back; a new allow does not. */
export const untilCurrent = (lab) =>
  vi.waitUntil(async () => (await lab.admin.api('GET', '/engines')).body.items[0].state === 'current', {
    timeout: 30_000,
    interval: 25,
  })

/**
 * `orders`, partitioned by region. `ada` reads its eu rows by an allow on its name, and `eve` all of its rows,
 * both with the email hashed. `carl` is denied. He and `eve` may read the whole namespace, so they get
 * everything wherever a restriction fails to follow.
 */
export async function guardedOrders(lab, trino, partitioning = 'region') {
  const ns = await lab.namespace()
  await untilCurrent(lab)
  const orders = `iceberg.${ns}.orders`
  await trino.query(
    'etl',
    `CREATE TABLE ${orders} WITH (partitioning = ARRAY['${partitioning}']) AS ${valuesOf(RAW)}`,
  )
  const table = `lake.${ns}.orders`
  await lab.rule({ deny: 'select', table, to: 'group:contractors' })
  await lab.rule({ filter: "region = 'eu'", table, to: 'group:analysts' })
  const mask = await lab.rule({ mask: 'hash', table, columns: 'email', except: 'user:etl' })
  await lab.rule({ allow: 'select', table, to: 'user:ada' })
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: ['user:carl', 'user:eve'] })
  await untilCurrent(lab)
  const read = (user, name = 'orders') => trino.query(user, `SELECT * FROM iceberg.${ns}.${name} ORDER BY id`)
  return { ns, orders, table, mask, read }
}

/** Adds rules, and waits until the engine has them. */
export async function addRules(lab, ...rules) {
  for (const rule of rules) await lab.rule(rule)
  await untilCurrent(lab)
}

export async function newNamespace(lab) {
  const ns = await lab.namespace()
  await untilCurrent(lab)
  return ns
}

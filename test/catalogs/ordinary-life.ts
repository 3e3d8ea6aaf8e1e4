import { namespacePath, tablePath } from '../support/client.ts'

/** One step of several requests, which ends at the first that is refused, as a client would. */
const inTurn =
  (first, ...rest) =>
  async () => {
    let answer = await first()
    for (const request of rest) if (answer.status < 300) answer = await request(answer)
    return answer
  }

/** What a job does with no rule in its way: each step, its usual status, and the feature that it needs. */
export function ordinaryLife(client, ns) {
  const [orders, sales, view] = [`${ns}.orders`, `${ns}.sales`, `${ns}.recent`]
  const properties = { updates: { team: 'sales' }, removals: [] }
  const stageAndCommit = inTurn(
    () => client.stage(`${ns}.staged`),
    ({ body }) => client.commitStaged(`${ns}.staged`, body.metadata),
  )
  const lifeOfView = inTurn(
    () => client.createView(`${ns}.draft`),
    () => client.rename(`${ns}.draft`, `${ns}.final`, { kind: 'view' }),
    () => client.drop(`${ns}.final`, 'view'),
  )
  const steps = [
    ['create a namespace', 200, () => client.createNamespace(ns)],
    ['create it again', 409, () => client.createNamespace(ns)],
    ['load it', 200, () => client.get(namespacePath(ns))],
    ['list namespaces', 200, () => client.get('namespaces')],
    [
      'set its properties',
      200,
      () => client.post(`${namespacePath(ns)}/properties`, properties),
      'properties',
    ],
    ['create a nested namespace', 200, () => client.createNamespace(`${ns}.inner`), 'nesting'],
    ['list nested namespaces', 200, () => client.get(`namespaces?parent=${ns}`), 'nesting'],
    [
      'drop the nested namespace',
      204,
      () => client.request('DELETE', namespacePath(`${ns}.inner`)),
      'nesting',
    ],
    ['load a missing table', 404, () => client.load(orders)],
    ['create a table', 200, () => client.create(orders)],
    ['load the table', 200, () => client.load(orders)],
    ['test that it exists', 204, () => client.request('HEAD', tablePath(orders))],
    ['list tables', 200, () => client.get(`${namespacePath(ns)}/tables`)],
    ['commit', 200, () => client.commit(orders, [{ action: 'set-properties', updates: { team: 'sales' } }])],
    [
      'rename the table, and back',
      204,
      inTurn(
        () => client.rename(orders, sales),
        () => client.rename(sales, orders),
      ),
      'renames',
    ],
    ['stage a table and commit it', 200, stageAndCommit, 'staging'],
    ['create a view', 200, () => client.createView(view), 'views'],
    ['load the view', 200, () => client.load(view, 'view'), 'views'],
    ['list views', 200, () => client.get(`${namespacePath(ns)}/views`), 'views'],
    ['create, rename and drop a view', 204, lifeOfView, 'views'],
    ['drop a namespace that has a table', 409, () => client.request('DELETE', namespacePath(ns))],
    ['drop the table', 204, () => client.drop(orders)],
    ['drop it again', 404, () => client.drop(orders)],
    ['create another namespace', 200, () => client.createNamespace(`${ns}_empty`)],
    ['drop that namespace', 204, () => client.request('DELETE', namespacePath(`${ns}_empty`))],
  ]
  return steps.map(([step, status, run, needs]) => ({ step, status, run, needs }))
}

/** The status of each step, in order. */
export async function statusesOf(steps) {
  const statuses = {}
  for (const { step, run } of steps) statuses[step] = (await run()).status
  return statuses
}

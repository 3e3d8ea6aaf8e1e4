// Lakekeeper stores a staged create, and a second staging replaces it. So a replica that did not see the first
// has to serve the table without repeating it.
import { beforeAll, expect, test } from 'vitest'
import { ok, tablePath } from '../support/client.ts'
import { useLab } from '../support/lab.ts'
import { STORE } from '../support/profiles/lakekeeper/storage.ts'
import { lakekeeper } from '../support/profiles/lakekeeper.ts'

const lab = useLab({ profile: lakekeeper() })
const replicas = {}
beforeAll(async () => {
  Object.assign(replicas, { 'the same': lab, another: await lab.addReplica() })
})

async function staged(delegation) {
  const ns = await lab.namespace()
  const etl = lab.etl.withHeaders({ 'x-iceberg-access-delegation': delegation })
  return { ns, name: `${ns}.orders`, ...(await ok(etl.stage(`${ns}.orders`))).body }
}

const write = (location) => ({
  method: 'PUT',
  uri: `${location.replace('s3:/', STORE)}/data/a.parquet`,
  region: 'us-east-1',
  headers: {},
})

test.each(['the same', 'another'])(
  'a staged table is signed for and committed on %s replica',
  async (which) => {
    const { etl } = replicas[which]
    const { name, metadata, config } = await staged('remote-signing')

    const { body } = await ok(etl.post(`/${config['s3.signer.endpoint']}`, write(metadata.location)))
    await ok(etl.commitStaged(name, metadata))

    expect(body.headers.Authorization[0]).toContain(metadata['table-uuid'])
    expect(await lab.etl.uuidAt(name)).toBe(metadata['table-uuid'])
    expect(lab.relay.stagedCreates()).toEqual(['orders'])
  },
)

test.each(['the same', 'another'])(
  "a staged table's credentials are refreshed on %s replica",
  async (which) => {
    const { etl } = replicas[which]
    const { name, metadata, 'storage-credentials': vended } = await staged('vended-credentials')
    const { pathname, search } = new URL(vended[0].config['client.refresh-credentials-endpoint'], lab.url)

    const { body } = await ok(etl.get(pathname + search))
    await ok(etl.commitStaged(name, metadata))

    expect(body['storage-credentials']).toMatchObject([
      {
        prefix: metadata.location,
        config: { 's3.secret-access-key': `secret-of-${metadata['table-uuid']}` },
      },
    ])
    expect(lab.relay.stagedCreates()).toEqual(['orders'])
  },
)

test('someone who may not write a staged table gets neither its signatures nor its credentials', async () => {
  const { ns, name, metadata, config } = await staged('remote-signing')
  await lab.rule({ allow: 'select', namespace: `lake.${ns}`, to: 'user:ada' })

  for (const { ada, eve } of Object.values(replicas)) {
    for (const client of [ada, eve]) {
      const signature = await client.post(`/${config['s3.signer.endpoint']}`, write(metadata.location))
      expect(signature.status).toBeOneOf([403, 404])
      expect((await client.get(`${tablePath(name)}/credentials`)).status).toBeOneOf([403, 404])
    }
  }
  expect(lab.relay.seen(/\/sign$/)).toEqual([])
})

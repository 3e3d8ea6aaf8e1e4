import { Hono } from 'hono'
import { expect, test } from 'vitest'
import { adminClient } from '../../src/admin/client.ts'

const server = new Hono().get('/rules/:id', ({ req, json }) => json({ id: req.param('id') }))
const api = adminClient(async (path, init) => (await server.request(path, init)).json())

test.each(['a/b', 'a?b=c', '100%', '%2F', 'a#b', '../roles', 'a.b', '%2e%2e', 'index', '$&', 'café :id'])(
  'the id %s arrives whole',
  async (id) => {
    expect(await api.rules[':id'].$get({ param: { id } })).toEqual({ id })
  },
)

test.each(['', '.', '..'])('the id "%s" is refused, and reaches no other route', async (id) => {
  await expect(api.rules[':id'].$get({ param: { id } })).rejects.toThrow('Nothing has the name or id')
})

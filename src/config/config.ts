import { z } from 'zod'
import { aclsSchema } from './acls.ts'
import { accessSchema, authSchema } from './auth.ts'
import { catalogsSchema } from './catalogs.ts'
import { consoleSchema } from './console.ts'
import { enginesSchema } from './engines.ts'
import { mirrorsSchema } from './mirrors.ts'
import { reconcileSchema } from './reconcile.ts'
import { serverFields } from './server.ts'
import { baseUrl, duration, text } from './values.ts'

const settings = z.strictObject({
  ...serverFields,
  publicUrl: baseUrl.optional(),
  dataDir: text.default('.holdfast'),
  database: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'must be a postgres:// URL')
    .optional(),
  catalogs: catalogsSchema,
  auth: authSchema,
  access: accessSchema,
  console: consoleSchema,
  engines: enginesSchema,
  mirrors: mirrorsSchema,
  acls: aclsSchema,
  reconcile: reconcileSchema,
  holds: z
    .strictObject({
      deadline: duration('90s', 1),
      queue: duration('5s'),
      cooldown: duration('3s'),
      doubt: duration('5m'),
    })
    .prefault({}),
  replicas: z.strictObject({ lease: duration('30s', 100) }).prefault({}),
  log: z
    .strictObject({
      level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
      decisions: z.enum(['all', 'denied', 'none']).default('all'),
    })
    .prefault({}),
})

export type Config = z.output<typeof settings>

export const configSchema = settings.superRefine((config, context) => {
  for (const [path, message] of brokenReferences(config)) context.addIssue({ code: 'custom', path, message })
})

function* brokenReferences({
  engines,
  mirrors,
  catalogs,
  auth,
  console: { oidc },
}: Config): Generator<[path: (string | number)[], message: string]> {
  if (oidc && !auth.issuers.some(({ issuer }) => issuer === oidc.issuer)) {
    yield [['console', 'oidc', 'issuer'], 'is not among auth.issuers']
  }
  if (auth.login && !auth.issuers.some(({ issuer }) => issuer === auth.login?.issuer)) {
    yield [['auth', 'login', 'issuer'], 'is not among auth.issuers']
  }
  for (const [index, mirror] of mirrors.entries()) {
    for (const [theirs, ours] of Object.entries(mirror.catalogs)) {
      if (!catalogs.some(({ name }) => name === ours)) {
        yield [['mirrors', index, 'catalogs', theirs], `there is no catalog named ${ours}`]
      }
    }
  }
  for (const [index, engine] of engines.entries()) {
    const { client, iss } = engine.identity ?? {}
    if (iss !== undefined && !auth.issuers.some(({ issuer }) => issuer === iss)) {
      yield [['engines', index, 'identity', 'iss'], 'is not among auth.issuers']
    }
    if (iss === undefined && client !== undefined && !auth.clients.some(({ id }) => id === client)) {
      yield [['engines', index, 'identity', 'client'], 'is not among auth.clients']
    }
    for (const [theirs, ours] of Object.entries(engine.kind === 'plan' ? {} : engine.catalogs)) {
      if (!catalogs.some(({ name }) => name === ours)) {
        yield [['engines', index, 'catalogs', theirs], `there is no catalog named ${ours}`]
      }
    }
  }
}

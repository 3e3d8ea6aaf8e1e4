// How the process meets its surroundings: ports, Redis, limits and shutdown.
import { z } from 'zod'
import { oneOrMany } from '../policy/rule-spec.ts'
import { clientTlsSchema, serverTlsSchema } from './tls.ts'
import { count, duration, numeric, text } from './values.ts'

const port = numeric(z.int().min(0).max(65_535))
const network = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], {
  error: 'must be an IP address, or a network such as 10.0.0.0/8',
})

const sentinelAddress = z
  .string()
  .regex(/^[^\s/]+:\d{1,5}$/, 'must be host:port')
  .transform((address) => {
    const colon = address.lastIndexOf(':')
    return { host: address.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(address.slice(colon + 1)) }
  })

const redis = z
  .strictObject({
    url: z
      .string()
      .regex(/^rediss?:\/\//, 'must be a redis:// or rediss:// URL')
      .optional(),
    sentinel: z
      .strictObject({
        master: text,
        addresses: z.array(sentinelAddress).min(1, 'needs at least one address'),
        username: text.optional(),
        password: text.optional(),
      })
      .optional(),
    username: text.optional(),
    password: text.optional(),
    tls: clientTlsSchema.optional(),
  })
  .refine(({ url, sentinel }) => !url !== !sentinel, 'needs either url or sentinel')

export const serverFields = {
  listen: z
    .strictObject({
      host: text.default('127.0.0.1'),
      port: port.default(8282),
      tls: serverTlsSchema.optional(),
      trustedProxies: oneOrMany(network).default([]),
    })
    .prefault({}),
  metrics: z.strictObject({ host: text.optional(), port }).optional(),
  redis: z.preprocess((value) => (typeof value === 'string' ? { url: value } : value), redis).optional(),
  limits: z
    .strictObject({
      connections: count(10_000),
      slowClient: duration('60s', 100),
      bodyMegabytes: count(256),
      answerMegabytes: count(256),
      memoryQueue: duration('20s'),
      upstreamRequests: count(1000),
      guessesPerMinute: count(10),
    })
    .prefault({}),
  shutdown: z.strictObject({ delay: duration('0s'), grace: duration('20s') }).prefault({}),
}

export type RedisConfig = z.output<typeof redis>

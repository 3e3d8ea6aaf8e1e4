import { setTimeout as sleep } from 'node:timers/promises'
import { Redis } from 'ioredis'
import type { RedisConfig } from '../config/server.ts'
import { readTls } from '../config/tls.ts'
import type { Log } from '../log.ts'

const CONNECT_MS = 2000

/** Succeeds while Redis is down, and keeps trying to connect. */
export async function connectRedis(config: RedisConfig, log: Log): Promise<Redis> {
  const redis = clientFor(config)
  redis.on('error', (err) => log.debug({ err }, 'Redis connection failed'))
  const connected = redis.connect().catch((err) => log.warn({ err }, 'Redis is not reachable'))
  // With no sentinel in reach, `connect` neither succeeds nor fails.
  await Promise.race([connected, sleep(CONNECT_MS, undefined, { ref: false })])
  return redis
}

function clientFor({ url, sentinel, tls: files, ...login }: RedisConfig): Redis {
  const tls = files && readTls(files, 'redis.tls')
  const options = {
    ...login,
    ...(tls && { tls }),
    lazyConnect: true,
    enableOfflineQueue: false,
    commandTimeout: 1000,
    // Replaces a connection that has gone silent.
    socketTimeout: 2000,
    // Sent twice, the making of a ticket could land after its revocation.
    autoResendUnfulfilledCommands: false,
    connectTimeout: CONNECT_MS,
  }
  if (!sentinel) return new Redis(url ?? '', options)
  return new Redis({
    ...options,
    name: sentinel.master,
    sentinels: sentinel.addresses,
    sentinelUsername: sentinel.username,
    sentinelPassword: sentinel.password,
    sentinelCommandTimeout: 1000,
    sentinelTLS: tls,
    enableTLSForSentinelMode: tls !== undefined,
    // A master that has been demoted keeps its connections, and refuses their writes.
    reconnectOnError: ({ message }) => message.startsWith('READONLY'),
    failoverDetector: true,
  })
}

import { createHmac } from 'node:crypto'

const byKey = ([a]: readonly [string, unknown], [b]: readonly [string, unknown]) => (a < b ? -1 : 1)

/** The same on every replica: one that read a record from Postgres has its keys in another order than its writer. */
export const canonicalJson = (data: unknown): string =>
  JSON.stringify(data, (_, value) => {
    if (value instanceof Map) return [...value].sort(byKey)
    const isRecord = typeof value === 'object' && value !== null && !Array.isArray(value)
    return isRecord ? Object.fromEntries(Object.entries(value).sort(byKey)) : value
  })

/** Derives the names and secrets of filtered reads from one key, which all replicas share. */
export class Keys {
  constructor(private readonly secret: Buffer) {}

  /** Of plain data. Without the key it says nothing of the data, not even to someone who can guess it. */
  hash(purpose: string, ...values: unknown[]): string {
    const text = canonicalJson([purpose, ...values])
    return createHmac('sha256', this.secret).update(text).digest('hex')
  }
}

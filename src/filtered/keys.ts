import { createHmac } from 'node:crypto'

/** Derives the names and secrets of filtered reads from one key, which all replicas share. */
export class Keys {
  constructor(private readonly secret: Buffer) {}

  /** Of plain data. Without the key it says nothing of the data, not even to someone who can guess it. */
  hash(purpose: string, ...values: unknown[]): string {
    const text = JSON.stringify([purpose, ...values], (_, value) =>
      value instanceof Map ? [...value] : value,
    )
    return createHmac('sha256', this.secret).update(text).digest('hex')
  }
}

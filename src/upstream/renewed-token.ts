export type AuthHeaders = Record<string, string>

export interface Token {
  readonly headers: AuthHeaders
  readonly lifetimeMs: number
}

export const TOKEN_TIMEOUT_MS = 10_000
/** Shares of a token's lifetime. It is retired early so that it cannot expire between here and the catalog. */
const RENEW_AT = 0.75
const RETIRE_AT = 0.9
const RETRY_MS = 5000

/** A short-lived token. Requests share one fetch, and do not wait for it while the last token is still good. */
export class RenewedToken {
  private current: { headers: AuthHeaders; renewAt: number; retireAt: number } | undefined
  private renewal: Promise<AuthHeaders> | undefined

  constructor(private readonly fetchToken: () => Promise<Token>) {}

  headersFor(): AuthHeaders | Promise<AuthHeaders> {
    const { current } = this
    const now = performance.now()
    if (!current || now >= current.retireAt) return this.renew()
    if (now >= current.renewAt) {
      current.renewAt = now + RETRY_MS
      // A failure that lasts is reported by the first request after the token is retired.
      this.renew().catch(() => {})
    }
    return current.headers
  }

  discard({ authorization }: AuthHeaders): void {
    if (this.current?.headers.authorization === authorization) this.current = undefined
  }

  private renew(): Promise<AuthHeaders> {
    const start = performance.now()
    this.renewal ??= this.fetchToken()
      .then(({ headers, lifetimeMs }) => {
        const at = (share: number) => start + lifetimeMs * share
        this.current = { headers, renewAt: at(RENEW_AT), retireAt: at(RETIRE_AT) }
        return headers
      })
      .finally(() => {
        this.renewal = undefined
      })
    return this.renewal
  }
}

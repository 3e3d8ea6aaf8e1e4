import { readTextFile } from '../config/text-file.ts'
import { HoldfastError } from '../errors.ts'
import type { AuthHeaders } from './renewed-token.ts'
import { signInFailed } from './sign-in-errors.ts'

const REREAD_MS = 1000
/** Wider than RFC 6750 allows, as real tokens are. Spaces and quotes mean that the file holds something more. */
const TOKEN = /^[!#-&(-~]+$/

/**
 * A bearer token that another program keeps fresh. The path is read again, not watched: Kubernetes swaps a
 * symbolic link above the file, which a watch on the file does not follow.
 */
export class TokenFile {
  private current: { headers: AuthHeaders; rereadAt: number } | undefined

  constructor(
    private readonly path: string,
    private readonly catalog: string,
  ) {
    // A mistake shows at the start, and not on the first request.
    this.read((problem, cause) => {
      const message = `Cannot use the tokenFile of catalog ${catalog}: ${path} ${problem}.`
      return new HoldfastError('invalid_config', message, { cause })
    })
  }

  headersFor(): AuthHeaders {
    if (this.current && performance.now() < this.current.rereadAt) return this.current.headers
    return this.read((problem, cause) => signInFailed(this.catalog, `its tokenFile ${problem}`, cause))
  }

  discard(): void {
    this.current = undefined
  }

  private read(failure: (problem: string, cause?: unknown) => HoldfastError): AuthHeaders {
    let token: string
    try {
      token = readTextFile(this.path).text.trim()
    } catch (cause) {
      throw failure(`cannot be read (${(cause as NodeJS.ErrnoException).code ?? 'not text'})`, cause)
    }
    if (!token) throw failure('is empty')
    if (!TOKEN.test(token))
      throw failure('must hold only the token: one line of ASCII, with no spaces or quotes')
    const headers = { authorization: `Bearer ${token}` }
    this.current = { headers, rereadAt: performance.now() + REREAD_MS }
    return headers
  }
}

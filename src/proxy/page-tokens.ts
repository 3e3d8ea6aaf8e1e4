// Some catalogs' page tokens spell the last name on the page, which the caller may not be allowed to see.
import { CompactEncrypt, compactDecrypt, errors } from 'jose'
import { sharedSecret } from '../store/open.ts'
import { type Call, relayedQuery } from './call.ts'

// So that a token's length does not give away that of the name.
const PADDED_TO = 128

const keyFor = ({ context }: Call): Promise<Buffer> => sharedSecret(context.db, 'pages')

export async function sealPageToken(call: Call, token: string | null | undefined) {
  if (!token) return token
  const text = JSON.stringify(token)
  return new CompactEncrypt(Buffer.from(text.padEnd(Math.ceil(text.length / PADDED_TO) * PADDED_TO)))
    .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
    .encrypt(await keyFor(call))
}

/** The query for the upstream. A token of the caller's own making would let them search for hidden names. */
export async function pageQuery(call: Call): Promise<Record<string, string>> {
  const query = relayedQuery(call)
  if (!query.pageToken) return query
  try {
    const { plaintext } = await compactDecrypt(query.pageToken, await keyFor(call))
    query.pageToken = JSON.parse(Buffer.from(plaintext).toString())
  } catch (error) {
    if (!(error instanceof errors.JOSEError)) throw error
    const message = 'The pageToken is not one that Holdfast gave out. Start the list again.'
    call.requester.refuse('bad_request', message)
  }
  return query
}

// Iceberg's object-storage layout spreads a table's files as ROOT/HASH/NAMESPACE/TABLE/file.
// Nessie gives every such table the warehouse as its root, so only what follows the hash says whose a file is.
import { liesIn, type S3Path, type SignRequest } from './sign-request.ts'

/** As Iceberg writes it since 1.7. No table is given a folder that looks like one. */
export const BINARY_HASH = /^[01]{4}\/[01]{4}\/[01]{4}\/[01]{8}\//
// Earlier ones are in Base64 or hexadecimal, and so could be a namespace's folder.
const HASH = new RegExp(`${BINARY_HASH.source}|^([\\w-]{6}|[\\da-f]{8})/`)

/** Adds the readings in which a hashed key is the same key without its hash, and so lies in its table's folder. */
export function withUnhashed(request: SignRequest, root: string | undefined): SignRequest {
  if (!root) return request
  const above = root.replace(/^\w+:\/\/[^/]*\/?/, '').replace(/([^/])$/, '$1/')
  const isHashed = (path: S3Path) => liesIn(path, root) && HASH.test(path.key.slice(above.length))
  const unhash = (path: S3Path) =>
    isHashed(path) ? { ...path, key: above + path.key.slice(above.length).replace(HASH, '') } : path
  const unhashed = request.readings.filter((paths) => paths.some(isHashed)).map((paths) => paths.map(unhash))
  return { ...request, readings: [...request.readings, ...unhashed] }
}

/** Whether a folder, given as its segments below the root, holds the hashed files of other tables. */
export const holdsHashes = ([first]: readonly string[]): boolean =>
  first === undefined || /^[01]{4}$/.test(first)

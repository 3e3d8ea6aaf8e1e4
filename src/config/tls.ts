import { readFileSync } from 'node:fs'
import { createSecureContext } from 'node:tls'
import { z } from 'zod'
import { HoldfastError, messageOf } from '../errors.ts'
import { text } from './values.ts'

/** Paths of PEM files. `ca` replaces the public authorities; `cert` and `key` identify Holdfast. */
export const clientTlsSchema = z
  .strictObject({ ca: text.optional(), cert: text.optional(), key: text.optional() })
  .refine(({ cert, key }) => !cert === !key, 'needs both cert and key, or neither')

export const serverTlsSchema = z.strictObject({ cert: text, key: text })

export type TlsFiles = z.output<typeof clientTlsSchema>

/** Reads and checks the files, so that a mistake shows at the start and not on the first connection. */
export function readTls(files: TlsFiles, setting: string): TlsFiles {
  try {
    const pems = Object.entries(files).map(([name, path]) => {
      const pem = readFileSync(path, 'utf8')
      if (!pem.includes('-----BEGIN ')) throw new Error(`${path} is not a PEM file`)
      return [name, pem]
    })
    const options = Object.fromEntries(pems)
    createSecureContext(options)
    return options
  } catch (cause) {
    throw new HoldfastError('invalid_config', `Cannot use ${setting}: ${messageOf(cause)}`, { cause })
  }
}

// Text as editors and shells save it: UTF-8, or UTF-16 with a byte order mark.
import { readFileSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { decode, getBOMEncoding } from 'whatwg-encoding'

export interface TextFile {
  /** With plain line feeds, and no byte order mark. */
  readonly text: string
  readonly hasCrlf: boolean
}

export function decodeText(bytes: Uint8Array): string {
  const text = decodeStrictly(bytes)
  if (text.includes('\0'))
    throw new Error('it has NUL characters, as UTF-16 without a byte order mark does. Save the file as UTF-8')
  return text
}

/** A replaced byte could change a name. */
function decodeStrictly(bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'UTF-8', { fatal: true }).decode(bytes)
  } catch {
    const [intact = ''] = decode(bytes, 'UTF-8').split(/[\ufffd\p{Cs}]/u, 1)
    throw new Error(`line ${intact.split('\n').length} is neither UTF-8 nor UTF-16. Save the file as UTF-8`)
  }
}

export function readTextFile(path: string): TextFile {
  const text = decodeText(readFileSync(path))
  return { text: text.replace(/\r\n?/g, '\n'), hasCrlf: text.includes('\r\n') }
}

/** Replaces a file in one step, as UTF-8, so that an interruption never leaves half a policy. */
export function rewriteTextFile(path: string, { text, hasCrlf }: TextFile): void {
  const target = realpathSync(path)
  const draft = `${target}.${process.pid}.tmp`
  writeFileSync(draft, hasCrlf ? text.replaceAll('\n', '\r\n') : text, { mode: statSync(target).mode })
  renameSync(draft, target)
}

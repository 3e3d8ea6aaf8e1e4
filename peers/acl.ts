import { delimiter, dirname } from 'node:path'
import { ensureProgram } from './install.ts'
import { findProgram } from './process.ts'

/** Puts `setfacl` and `getfacl` on the PATH of this process and its children. */
export async function installAclTools(): Promise<void> {
  const setfacl = await ensureProgram({ name: 'setfacl', conda: ['libacl'] })
  if (!findProgram('setfacl')) process.env.PATH = [dirname(setfacl), process.env.PATH].join(delimiter)
}

// One stock PyIceberg process for a whole benchmark, so that no figure includes Python's start.
import { join } from 'node:path'
import { NO_CLOUD } from '../../peers/minio.ts'
import { Child } from '../../peers/process.ts'
import { pyicebergPython } from '../../peers/python.ts'

export interface Via {
  readonly uri: string
  /** A built-in client, whose secret is its id. Without one, `uri` is the catalog itself. */
  readonly client?: string
}

export async function startClient() {
  const script = join(import.meta.dirname, 'client.py')
  const child = new Child(await pyicebergPython(), [script], { env: { HOME: '/nonexistent', ...NO_CLOUD } })
  return {
    async take(step: 'append' | 'copy' | 'read', via: Via, options: object = {}) {
      child.output = ''
      child.process.stdin?.write(`${JSON.stringify({ step, via, ...options })}\n`)
      const [, answer = ''] = await child.waitFor(/ANSWER (.*)\n/)
      return JSON.parse(answer) as { seconds: number; rows: number | null }
    },
    stop: () => child.stop(),
  }
}

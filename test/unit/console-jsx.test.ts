import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'

const SOURCE = join(import.meta.dirname, '../../src')

// tsx looks for tsconfig.json from the folder it is started in. Without one, it compiles JSX for React.
test('every JSX file names its own runtime, so that tsx can run it from any folder', () => {
  const files = readdirSync(SOURCE, { recursive: true }).filter((name) => name.endsWith('.tsx'))
  const pragma = '/** @jsxRuntime automatic @jsxImportSource hono/jsx */'
  expect(files).not.toEqual([])
  expect(files.filter((name) => !readFileSync(join(SOURCE, name), 'utf8').startsWith(pragma))).toEqual([])
})

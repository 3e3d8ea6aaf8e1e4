import { expect, onTestFinished, test, vi } from 'vitest'
import { printTable } from '../../src/cli/output.ts'

test('columns line up after wide and combining characters', () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {})
  onTestFinished(() => log.mockRestore())
  const rows = ['売上表', 'cafe\u0301', '👩‍💻'].map((name) => [name, 'ok'])
  printTable(['name', 'state'], rows, 'None.')
  expect(log.mock.calls.flat()).toEqual(['NAME    STATE', '売上表  ok', 'cafe\u0301    ok', '👩‍💻      ok'])
})

import { afterEach, expect, test, vi } from 'vitest'
import { Guesses } from '../../src/auth/guesses.ts'
import { sourceFinder } from '../../src/server/source.ts'

afterEach(() => vi.useRealTimers())

test.each([
  ['an untrusted peer is the source, whatever it says', '192.0.2.9', '192.0.2.1', '192.0.2.9'],
  ['a trusted proxy names the source', '10.1.2.3', '192.0.2.1', '192.0.2.1'],
  ['what the client wrote before that is ignored', '10.1.2.3', '10.0.0.1, 192.0.2.1, 10.9.9.9', '192.0.2.1'],
  ['a proxy that says nothing is the source', '10.1.2.3', undefined, '10.1.2.3'],
  ['text that is no address ends the chain', '10.1.2.3', '192.0.2.1, unknown', '10.1.2.3'],
  ['ports and IPv4 in IPv6 are undone', '::ffff:10.1.2.3', '192.0.2.1:4711', '192.0.2.1'],
  ['an IPv6 source is its /64', '::1', '[2001:DB8:0:7:a::1]:443', '2001:db8:0:7::/64'],
  ['a short IPv6 address too', 'fe80::1%eth0', undefined, 'fe80:0:0:0::/64'],
])('%s', (_, peer, forwardedFor, source) => {
  expect(sourceFinder(['10.0.0.0/8', '::1'])(peer, forwardedFor)).toBe(source)
})

test.each([
  ['0.0.0.0/0', '203.0.113.9'],
  ['::/0', '2001:db8::1'],
  ['::/0', '203.0.113.9'],
])('%s trusts a proxy at %s', (network, peer) => {
  expect(sourceFinder([network])(peer, '192.0.2.1')).toBe('192.0.2.1')
})

test('wrong guesses are forgiven one at a time', () => {
  vi.useFakeTimers()
  const guesses = new Guesses(3)
  const guesser = { source: '127.0.0.1', account: 'ada' }
  const guess = () => {
    guesses.requireAllowance(guesser)
    guesses.countWrong(guesser)
  }
  for (let count = 0; count < 3; count++) guess()
  expect(guess).toThrow('Try again in 20 s.')
  vi.advanceTimersByTime(20_000)
  guess()
  expect(guess).toThrow('Too many wrong secrets')
})

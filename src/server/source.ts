import type { IncomingMessage } from 'node:http'
import { BlockList, isIP, isIPv6 } from 'node:net'
import ipaddr from 'ipaddr.js'
import proxyaddr from 'proxy-addr'

const familyOf = (address: string) => (isIPv6(address) ? 'ipv6' : 'ipv4')

/** Finds who sent a request. `X-Forwarded-For` is believed only as far as trusted proxies wrote it. */
export function sourceFinder(trustedProxies: readonly string[]) {
  // Not the library's own list, which refuses networks such as 0.0.0.0/0.
  const trusted = new BlockList()
  for (const [address = '', bits] of trustedProxies.map((network) => network.split('/'))) {
    if (bits) trusted.addSubnet(address, Number(bits), familyOf(address))
    else trusted.addAddress(address, familyOf(address))
  }
  const isTrusted = (hop: string) => trusted.check(bare(hop), familyOf(bare(hop)))
  return (remoteAddress: string, forwardedFor = ''): string => {
    const request = { socket: { remoteAddress }, headers: { 'x-forwarded-for': forwardedFor } }
    const hops = proxyaddr.all(request as unknown as IncomingMessage, isTrusted)
    const source = hops.map(bare).findLast(isIP) ?? ''
    return isIPv6(source) ? networkOf(source) : source
  }
}

/** Some load balancers add a port, and a dual-stack socket shows IPv4 peers as IPv6. */
function bare(written: string): string {
  const hop = written.trim()
  const address = /^\[(.*)\](?::\d+)?$/.exec(hop)?.[1] ?? /^([\d.]+):\d+$/.exec(hop)?.[1] ?? hop
  return address.replace(/^::ffff:(?=\d+\.)|%.*/gi, '')
}

/** One IPv6 host can use every address of its /64. */
const networkOf = (address: string) =>
  `${ipaddr.IPv6.parse(address).toNormalizedString().split(':', 4).join(':')}::/64`

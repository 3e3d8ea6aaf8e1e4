import { describe, expect, test } from 'vitest'
import { liesIn, parseSignRequest } from '../../src/iceberg/sign-request.ts'
import { Locations } from '../../src/policy/table/location-index.ts'
import { normalize, whyAmbiguous } from '../../src/policy/table/locations.ts'

function overlaps(taken, wanted) {
  const index = new Locations()
  index.add({ name: ['lake', 'sales', 'orders'], location: taken })
  return [...index.overlapping(normalize(wanted))].length > 0
}

describe('two locations', () => {
  test.each([
    ['s3://b/w/orders', 's3://b/w/orders/'],
    ['s3://b/w/orders', 's3://b/w/orders/data'],
    ['s3://b/w/orders', 's3://b/w'],
    ['s3://b/w/orders', 's3://b'],
    ['s3://b/w/orders', 'S3A://B//w/./orders'],
    ['s3://b/w/orders', 'anything://key:secret@b:443/w/orders?x#y'],
    ['s3://b/w/orders', 's3://b/w/x/../%6Frders'],
    ['s3://b/w/orders', 's3://b/w%252Forders'],
    ['file:///w/orders', 'file:/w/orders'],
    ['file:///w/orders', 'file://localhost/w/orders'],
    ['file:///w/orders', '/w/ORDERS'],
    ['file:///w/orders', 'file:///'],
    ['hdfs://name:8020/w/orders', 'hdfs:///w/orders'],
    ['abfss://c@acct.dfs.core.windows.net/w/orders', 'wasbs://c@acct.blob.core.windows.net/w/orders'],
  ])('overlap: %s and %s', (taken, wanted) => expect(overlaps(taken, wanted)).toBe(true))

  test.each([
    ['s3://b/w/orders', 's3://b/w/orders2'],
    ['s3://b/w/orders', 's3://b2/w/orders'],
    ['abfss://c@acct.dfs.core.windows.net/w', 'abfss://d@acct.dfs.core.windows.net/w'],
  ])('are apart: %s and %s', (taken, wanted) => expect(overlaps(taken, wanted)).toBe(false))

  test.each(['w/orders', 's3://b/orders/../x', 's3://b/ord*', 's3://b/%2A', 's3://'])(
    '%s is ambiguous',
    (location) => expect(whyAmbiguous(location)).toBeDefined(),
  )
})

describe('a request to sign', () => {
  const HOST = 'https://s3.eu-west-1.amazonaws.com'
  const parse = (method, uri, more = {}) =>
    parseSignRequest(Buffer.from(JSON.stringify({ method, uri, ...more })), (why) => {
      throw why
    })
  const isWithin = (...request) =>
    parse(...request).readings.some((paths) => paths.every((path) => liesIn(path, 's3://b/w/orders/')))
  const deletion = (...keys) => ({
    body: `<Delete>${keys.map((key) => `<Object><Key>${key}</Key></Object>`).join('')}</Delete>`,
  })

  test.each([
    ['GET', `${HOST}/b/w/orders/data/ts%3D1/a.parquet`],
    ['GET', 'https://b.s3.dualstack.eu-west-1.amazonaws.com/w/orders/a'],
    ['GET', 'http://b.store.example:9000/w/orders/a'],
    ['PUT', 'http://127.0.0.1:9000/b/w/orders/a?partNumber=1&uploadId=x'],
    ['GET', `${HOST}/b?list-type=2&prefix=w%2Forders%2F`],
    ['POST', `${HOST}/b?delete`, deletion('w/orders/a', 'w/orders/b&amp;c')],
    ['PUT', `${HOST}/b/w/orders/a`, { headers: { 'x-amz-copy-source': ['/b/w/orders/b'] } }],
  ])('stays in the table: %s %s', (...request) => expect(isWithin(...request)).toBe(true))

  test.each([
    ['GET', `${HOST}/b/w/orders2/a`],
    ['GET', `${HOST}/b/w/ORDERS/a`],
    ['GET', `${HOST}/b/w/orders/../secret/a`],
    ['GET', `${HOST}/b/w/orders/%2e%2E%2Fsecret/a`],
    ['GET', 'https://other.s3.amazonaws.com/b/w/orders/a'],
    ['GET', 'https://b.other.s3.amazonaws.com/w/orders/a'],
    ['GET', `${HOST}/b?list-type=2&prefix=w/orders`],
    ['GET', `${HOST}/b?prefix=w/orders/&prefix=`],
    ['GET', `${HOST}/b?policy&prefix=w/orders/`],
    ['PUT', `${HOST}/b/w/orders/a?acl`],
    ['DELETE', `${HOST}/b?prefix=w/orders/`],
    ['POST', `${HOST}/b?delete`, deletion('w/orders/a', 'w/secret/a')],
    ['PUT', `${HOST}/b/w/orders/a`, { headers: { 'X-Amz-Copy-Source': ['b/w/secret/a'] } }],
  ])('reaches beyond it: %s %s', (...request) => expect(isWithin(...request)).toBe(false))

  test.each([
    ['GET', 's3://b/w/orders/a', {}, /plain http/],
    ['GET', `https://user@${HOST.slice(8)}/b/w/orders/a`, {}, /plain http/],
    ['GET', `${HOST}/b/w/orders/%ff`, {}, /UTF-8/],
    ['GET', `${HOST}/b/w/orders/a`, { headers: { Host: ['other.s3.amazonaws.com'] } }, /Host header/],
    ['POST', `${HOST}/b?delete`, {}, /plain list/],
    ['POST', `${HOST}/b?delete`, deletion('w/orders/&#46;&#46;/a'), /plain list/],
    ['POST', `${HOST}/b?delete`, deletion('w/orders/a</Key><Key>w/secret/a'), /plain list/],
    ['get', `${HOST}/b/w/orders/a`, {}, /method/],
  ])('is refused: %s %s %j', (method, uri, more, why) => expect(() => parse(method, uri, more)).toThrow(why))
})

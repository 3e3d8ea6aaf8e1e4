// What the catalog's present tables will mean for Holdfast.
import { isSuccess } from '../../iceberg/answer.ts'
import { readMember } from '../../iceberg/json-scan.ts'
import { parseLoadResult } from '../../iceberg/load-result.ts'
import { formatName } from '../../policy/names.ts'
import { lacksUuid } from '../../policy/table/fingerprint.ts'
import { Locations } from '../../policy/table/location-index.ts'
import { isInside, locationsOf, normalize } from '../../policy/table/locations.ts'
import { newTable } from '../../policy/table/tables.ts'
import { pathOf } from '../../upstream/fetch.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import { counted, listed } from '../../wording.ts'
import { type CheckResult, limit, ok, run, unknown, type Verdict, writerOf } from './result.ts'
import type { Sample } from './sample.ts'

const STORAGE_KEY = /secret-access-key|oauth2\.token"|sas-token/
const REMOTE_SIGNING = /"(s3\.)?signer(\.endpoint|\.uri)?"|"s3\.remote-signing-enabled":"true"/

export function checkTables(upstream: Upstream, sample: Sample): Promise<CheckResult[]> {
  const loads = () => checkLoads(sample)
  if (sample.tables.length === 0) return run({ loads })
  return run({
    loads,
    uuids: () => checkUuids(sample),
    locations: () => checkLocations(upstream, sample),
    'storage access': () => checkStorageAccess(upstream, sample),
  })
}

function checkLoads({ tables, problems, isWhole }: Sample): Verdict {
  const loaded = `${counted(tables.length, 'table')} loaded${isWhole ? '' : ', which is only the start of the catalog'}.`
  const [first] = problems
  if (first)
    return limit(
      `${loaded} ${counted(problems.size, 'name')} could not be read, such as ${first[0]}: ${first[1]}`,
    )
  return tables.length > 0
    ? ok(loaded)
    : unknown('No table was found. If there should be some, check warehouse and prefix.')
}

function checkUuids({ tables }: Sample): Verdict {
  const without = tables.filter(lacksUuid).map(({ name }) => formatName(name))
  if (without.length === 0) return ok('Each of them has one.')
  return limit(
    `There is none in ${listed(without)}. Holdfast knows such a table by its location, and cannot tell if it is replaced there behind the proxy.`,
    'No inheritance',
  )
}

async function checkLocations(upstream: Upstream, { tables }: Sample): Promise<Verdict> {
  const { objectStorageRoot } = await upstream.dialect()
  const { sharedLocations } = upstream.config
  const index = new Locations()
  const records = tables.map((table) => ({ ...newTable(table), revision: 0 }))
  for (const record of records) index.add(record)

  const isShared = (location: string, folders: readonly string[]) =>
    folders.some((folder) => isInside(normalize(location), normalize(folder)))
  const overlapping = new Map<string, string>()
  for (const record of records) {
    for (const location of locationsOf(record)) {
      if (location === objectStorageRoot || isShared(location, sharedLocations)) continue
      const folder = normalize(location)
      const holdsOthers = [...index.overlapping(folder)].some(
        (other) => other !== record && locationsOf(other).some((each) => isInside(normalize(each), folder)),
      )
      if (holdsOthers) overlapping.set(location, formatName(record.name))
    }
  }
  if (overlapping.size === 0) return ok('No two tables share a folder, outside sharedLocations.')
  // Sharing a table's own folder would let anyone who may create put a table on the files inside it.
  const isOwnFolder = (location: string) => tables.some((table) => isShared(table.location, [location]))
  const folders = [...sharedLocations]
  for (const location of [...overlapping.keys()].sort((a, b) => normalize(a).length - normalize(b).length))
    if (!isOwnFolder(location) && !isShared(location, folders)) folders.push(location)
  return limit(
    `Other tables keep files in the folders of ${listed(overlapping.values())}. Raw access to one is access to those, and new tables there are refused. Share a common write path, and move a table whose own folder holds others.`,
    'No escape',
    folders.length > sharedLocations.length ? { sharedLocations: folders } : undefined,
  )
}

async function checkStorageAccess(upstream: Upstream, { tables: [table] }: Sample): Promise<Verdict> {
  const settingsFor = async (delegation: string) => {
    const answer =
      table &&
      (await upstream.send({
        method: 'GET',
        ...pathOf(table),
        query: { snapshots: 'refs' },
        headers: { 'x-iceberg-access-delegation': delegation },
        identity: writerOf(upstream),
      }))
    if (!answer || !isSuccess(answer)) return ''
    const { members } = parseLoadResult('table', answer.body)
    return JSON.stringify(['config', 'storage-credentials'].map((key) => readMember(members, key)))
  }
  const vends = STORAGE_KEY.test(await settingsFor('vended-credentials'))
  const signs = REMOTE_SIGNING.test(await settingsFor('remote-signing'))
  if (!vends && !signs) {
    return limit(
      'The catalog neither vends credentials nor signs, so clients bring their own keys. Those reach files whatever the rules say: give them only to engines, or keep storage ACLs.',
      'No escape',
    )
  }
  const offers = `The catalog ${listed([...(vends ? ['vends credentials'] : []), ...(signs ? ['signs requests'] : [])])}.`
  const { auth, readerAuth } = upstream.config
  if (!vends || auth.type === 'passthrough' || readerAuth.type !== 'none') return ok(offers)
  return limit(
    `${offers} Callers who may not write get no credentials until readerAuth names a read-only identity.`,
    'Transparent',
  )
}

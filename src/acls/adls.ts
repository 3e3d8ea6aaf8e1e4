import { isDeepStrictEqual } from 'node:util'
import { ClientSecretCredential, DefaultAzureCredential } from '@azure/identity'
import {
  type AccessControlChangeError,
  type AccessControlType,
  type DataLakeFileSystemClient,
  DataLakeServiceClient,
  type PathAccessControlItem,
  type PathChangeAccessControlRecursiveOptions,
  StorageSharedKeyCredential,
} from '@azure/storage-file-datalake'
import pLimit from 'p-limit'
import type { AdlsTarget } from '../config/acls.ts'
import { messageOf } from '../errors.ts'
import { type AclChange, edited } from './acl.ts'
import { type Acl, DEFAULT, either, NONE, type PathAcl } from './permissions.ts'
import { type Batch, type Page, rootOf, type Storage } from './storage.ts'

const CONCURRENT_READS = 8
const LIST_PAGE = 200
const CALL_TIMEOUT_MS = 300_000

/** The service cannot remove and modify in one call, so a job has two passes, and revokes in the first. */
const PASSES = ['remove', 'modify'] as const

type Versioned = PathAcl & { readonly etag: string | undefined }

const withTimeout = () => ({ abortSignal: AbortSignal.timeout(CALL_TIMEOUT_MS) })

export class AdlsStorage implements Storage {
  private readonly container: DataLakeFileSystemClient
  private readonly prefix: readonly string[]

  constructor(private readonly target: AdlsTarget) {
    const { filesystem, segments } = rootOf(target)
    const [container = '', host = ''] = filesystem.slice('abfss://'.length).split('@')
    // The SDK retries throttling and server errors itself, before the job counts an attempt.
    const retryOptions = { maxTries: 4, retryDelayInMs: Math.max(1, target.backoff) }
    const url = target.endpoint ?? `https://${host}`
    const service = new DataLakeServiceClient(url, credentialOf(target, host), { retryOptions })
    this.container = service.getFileSystemClient(container)
    this.prefix = segments
  }

  async *read(path: string, isRecursive: boolean): AsyncGenerator<PathAcl> {
    const top = await this.aclAt(path)
    if (!top) return
    yield top
    if (!isRecursive) return
    const limit = pLimit(CONCURRENT_READS)
    const listing = this.container.listPaths({ path: this.nameOf(path) || undefined, recursive: true })
    for await (const { pathItems = [] } of listing.byPage({ maxPageSize: LIST_PAGE })) {
      const found = pathItems.map(({ name = '', isDirectory = false }) =>
        limit(() => this.aclAt(name.split('/').slice(this.prefix.length).join('/'), isDirectory)),
      )
      yield* (await Promise.all(found)).filter((each) => each !== undefined)
    }
  }

  /** Each path costs a call, so this reads no more paths than an audit does. */
  async *survey(path: string): AsyncGenerator<Page> {
    const found: PathAcl[] = []
    for await (const each of this.read(path, true)) {
      if (each.path !== path && found.push(each) >= this.target.auditPaths) break
    }
    yield { found, continuation: null }
  }

  async *apply(change: AclChange, continuation: string | null): AsyncGenerator<Batch> {
    if (!change.isRecursive) return yield await this.applyToFolder(change)
    const folder = this.clientOf(change.path)
    const withDefaults = (entries: [string, string][]) =>
      entries.flatMap(([key, held]) => [itemOf(key, held), itemOf(DEFAULT + key, held)])
    const items = {
      remove: withDefaults(change.remove.map((key) => [key, ''])),
      modify: withDefaults(Object.entries(change.set)),
    }
    let [index, token]: [number, string?] = JSON.parse(continuation ?? '[0]')
    for (let pass = PASSES[index]; pass; pass = PASSES[index]) {
      if (items[pass].length === 0) {
        index++
        continue
      }
      let failure: AccessControlChangeError | undefined
      const options: PathChangeAccessControlRecursiveOptions = {
        ...withTimeout(),
        batchSize: this.target.batch,
        maxBatches: 1,
        continuationToken: token,
        // Without this the service stops at the first path that fails, and gives no token.
        continueOnFailure: true,
        onProgress: ({ batchFailures }) => {
          failure = batchFailures[0]
        },
      }
      const { counters, continuationToken } = await (pass === 'remove'
        ? folder.removeAccessControlRecursive(items.remove.map(withoutPermissions), options)
        : folder.updateAccessControlRecursive(items.modify, options))
      token = continuationToken || undefined
      if (!token) index++
      yield {
        processed:
          counters.changedDirectoriesCount + counters.changedFilesCount + counters.failedChangesCount,
        failed: counters.failedChangesCount,
        error: failure && `${failure.name}: ${failure.message}`,
        continuation: JSON.stringify(token ? [index, token] : [index]),
      }
    }
    yield* this.restoreHandMade(change)
  }

  /** The service's recursive calls cannot skip a path, so hand-made entries are written again after them. */
  private async *restoreHandMade({ handMade, set, remove }: AclChange): AsyncGenerator<Batch> {
    const byPath = new Map<string, Map<string, string>>()
    for (const key of [...remove, ...Object.keys(set)]) {
      for (const [path, [access, inherited]] of Object.entries(handMade[key]?.paths ?? {})) {
        const entries = byPath.get(path.slice(1)) ?? new Map<string, string>()
        if (access) entries.set(key, access)
        if (inherited) entries.set(DEFAULT + key, inherited)
        byPath.set(path.slice(1), entries)
      }
    }
    const restore = async (path: string, entries: Acl) => {
      try {
        const found = await this.aclAt(path)
        if (!found) return []
        const after = new Map(found.acl)
        for (const [tag, held] of entries) after.set(tag, either(held, after.get(tag) ?? NONE))
        await this.replace(found, after)
        return []
      } catch (error) {
        return [`${this.nameOf(path)}: ${messageOf(error)}`]
      }
    }
    const limit = pLimit(CONCURRENT_READS)
    const errors = (await Promise.all([...byPath].map((each) => limit(restore, ...each)))).flat()
    const continuation = JSON.stringify([PASSES.length])
    if (errors.length > 0) yield { processed: 0, failed: errors.length, error: errors[0], continuation }
  }

  private async applyToFolder(change: AclChange): Promise<Batch> {
    const found = await this.aclAt(change.path)
    if (!found) return { processed: 1, failed: 0, continuation: null }
    const { acl, conflict } = edited(found, change)
    await this.replace(found, acl)
    const error = conflict && `${this.nameOf(change.path)}: ${conflict}`
    return { processed: 1, failed: error ? 1 : 0, error, continuation: null }
  }

  /** One path can only be given a whole ACL, so the write is refused if it has changed since the read. */
  private async replace({ path, acl, etag }: Versioned, after: Acl): Promise<void> {
    if (isDeepStrictEqual(acl, after)) return
    const items = [...after].map(([tag, held]) => itemOf(tag, held))
    await this.clientOf(path).setAccessControl(items, { ...withTimeout(), conditions: { ifMatch: etag } })
  }

  private async aclAt(path: string, isFolder = true): Promise<Versioned | undefined> {
    try {
      const { acl, etag } = await this.clientOf(path).getAccessControl(withTimeout())
      return { path, isFolder, acl: new Map(acl.map(entryOf)), etag }
    } catch (error) {
      const { statusCode, response } = error as { statusCode?: number; response?: { headers: Headers } }
      const code = response?.headers.get('x-ms-error-code')
      if (statusCode === 404 && code !== 'FilesystemNotFound') return undefined
      // The answer to a HEAD has no body, so the SDK's own message is empty.
      if (statusCode) throw new Error(`ADLS answered ${statusCode} ${code ?? ''}`.trim(), { cause: error })
      throw error
    }
  }

  private clientOf(path: string) {
    return this.container.getDirectoryClient(this.nameOf(path))
  }

  private nameOf(path: string): string {
    return [...this.prefix, path].filter(Boolean).join('/')
  }
}

function credentialOf({ auth }: AdlsTarget, host: string) {
  if (auth.type === 'sharedKey')
    return new StorageSharedKeyCredential(host.split('.')[0] ?? '', auth.accountKey)
  if (auth.type === 'clientSecret')
    return new ClientSecretCredential(auth.tenantId, auth.clientId, auth.clientSecret)
  return new DefaultAzureCredential()
}

function itemOf(tag: string, held: string): PathAccessControlItem {
  const [type, entityId = ''] = tag.split(':').slice(-2)
  return {
    defaultScope: tag.startsWith(DEFAULT),
    accessControlType: type as AccessControlType,
    entityId,
    permissions: { read: held.includes('r'), write: held.includes('w'), execute: held.includes('x') },
  }
}

const withoutPermissions = ({ permissions: _permissions, ...item }: PathAccessControlItem) => item

function entryOf({ defaultScope, accessControlType, entityId, permissions }: PathAccessControlItem) {
  const { read, write, execute } = permissions
  return [
    `${defaultScope ? DEFAULT : ''}${accessControlType}:${entityId}`,
    `${read ? 'r' : '-'}${write ? 'w' : '-'}${execute ? 'x' : '-'}`,
  ] as const
}

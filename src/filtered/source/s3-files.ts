// Opens objects at one configured endpoint.
import type { Readable } from 'node:stream'
import { GetObjectCommand, type S3Client, S3ServiceException } from '@aws-sdk/client-s3'
import { LRUCache } from 'lru-cache'
import type { S3Config } from '../../config/filtered-reads.ts'
import type { HoldfastError } from '../../errors.ts'
import { s3Client } from '../s3-client.ts'
import type { ByteRange, OpenedFile } from './opened-file.ts'
import type { S3Address } from './reach.ts'
import { deniedFile, missingFile, storageAway, wrongSize } from './refusals.ts'
import type { S3Keys } from './vended-keys.ts'

const MOST_CLIENTS = 64

export class S3Files {
  private readonly own: S3Client
  private readonly vended = new LRUCache<string, S3Client>({ max: MOST_CLIENTS })

  constructor(
    private readonly config: S3Config,
    /** How long the store may stay silent, before its answer or in the middle of it. */
    private readonly idleMs: number,
  ) {
    this.own = s3Client(config)
  }

  async open({ bucket, key }: S3Address, keys: S3Keys | undefined, range?: ByteRange): Promise<OpenedFile> {
    const abort = new AbortController()
    const timer = setTimeout(() => abort.abort(), this.idleMs)
    const Range = range && `bytes=${range.offset}-${range.offset + range.length - 1}`
    try {
      const command = new GetObjectCommand({ Bucket: bucket, Key: key, Range })
      const answer = await this.clientFor(keys).send(command, { abortSignal: abort.signal })
      const body = answer.Body as Readable
      const size = Number(range ? answer.ContentRange?.split('/')[1] : answer.ContentLength)
      const close = () => {
        clearTimeout(timer)
        body.destroy()
      }
      return { size, chunks: refreshing(timer, body), close }
    } catch (error) {
      clearTimeout(timer)
      throw refusalFor(`s3://${bucket}/${key}`, error)
    }
  }

  close(): void {
    this.own.destroy()
  }

  private clientFor(keys: S3Keys | undefined): S3Client {
    if (!keys) return this.own
    const id = JSON.stringify(keys)
    let client = this.vended.get(id)
    if (!client) {
      // The SDK adds members to the object that it is given.
      client = s3Client(this.config, { ...keys })
      // Keys may change with each load, so all clients share one pool of connections.
      client.config.requestHandler = this.own.config.requestHandler
      this.vended.set(id, client)
    }
    return client
  }
}

async function* refreshing(timer: NodeJS.Timeout, body: Readable): AsyncIterable<Buffer> {
  for await (const chunk of body) {
    timer.refresh()
    yield chunk
  }
}

function refusalFor(path: string, error: unknown): HoldfastError {
  const status = error instanceof S3ServiceException ? error.$metadata.httpStatusCode : undefined
  if (status === 404) return missingFile(path, error)
  if (status === 416) return wrongSize(path)
  // A bucket in another region is a 301.
  return status === 403 || status === 301 ? deniedFile(path, error) : storageAway(path, error)
}

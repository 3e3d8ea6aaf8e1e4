// The cache's store under a prefix of an S3 bucket, which replicas share.
import { createReadStream } from 'node:fs'
import type { Readable } from 'node:stream'
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3'
import {
  type Content,
  type Listed,
  outOfSpace,
  type Range,
  type Store,
  sizeOf,
  storeFailure,
} from './store.ts'

const TIMEOUT = 30_000
/** An upload is given a millisecond more for each kilobyte. */
const SLOWEST_UPLOAD = 1000
/** `InvalidRange` is the answer for a file that was cut short. */
const ABSENT = ['NoSuchKey', 'NotFound', 'InvalidRange']

export class Bucket implements Store {
  readonly isShared = true

  constructor(
    private readonly client: S3Client,
    private readonly bucket: string,
    /** Ends with a slash. */
    private readonly root: string,
  ) {}

  async list(prefix: string): Promise<Listed[]> {
    const listed: Listed[] = []
    let next: string | undefined
    do {
      const input = { Bucket: this.bucket, Prefix: this.root + prefix, ContinuationToken: next }
      const page = await timed((limit) => this.client.send(new ListObjectsV2Command(input), limit)).catch(
        fail,
      )
      for (const { Key = '', Size = 0, LastModified } of page.Contents ?? []) {
        listed.push({ path: Key.slice(this.root.length), size: Size, modified: Number(LastModified) })
      }
      next = page.NextContinuationToken
    } while (next)
    return listed
  }

  get(path: string): Promise<string | undefined> {
    return timed(async (limit) => {
      const { Body } = await this.client.send(new GetObjectCommand(this.object(path)), limit)
      return Body?.transformToString()
    }).catch(absentOrFail)
  }

  put(path: string, text: string): Promise<void> {
    return this.upload(path, Buffer.from(text))
  }

  /** In one request: a crash would leave the parts of a multipart upload where no listing shows them. */
  async upload(path: string, content: Content): Promise<void> {
    const size = sizeOf(content)
    const send = (Body: Buffer | Readable, limit: Limit) =>
      this.client.send(new PutObjectCommand({ ...this.object(path), Body, ContentLength: size }), limit)
    const timeout = TIMEOUT + size / SLOWEST_UPLOAD
    if (Buffer.isBuffer(content)) {
      await timed((limit) => send(content, limit), timeout).catch(fail)
      return
    }
    // The SDK neither listens for a stream's errors nor sends one again.
    const sendFile = () =>
      timed((limit) => {
        const file = createReadStream(content.path)
        return new Promise((resolve, reject) => {
          file.on('error', reject)
          send(file, limit).then(resolve, reject)
        }).finally(() => file.destroy())
      }, timeout)
    await sendFile().catch(sendFile).catch(fail)
  }

  async size(path: string): Promise<number | undefined> {
    const command = new HeadObjectCommand(this.object(path))
    return (await timed((limit) => this.client.send(command, limit)).catch(absentOrFail))?.ContentLength
  }

  async read(path: string, { start, end }: Range) {
    const command = new GetObjectCommand({ ...this.object(path), Range: `bytes=${start}-${end}` })
    const answer = await timed((limit) => this.client.send(command, limit)).catch(absentOrFail)
    return answer && { size: Number(answer.ContentRange?.split('/')[1]), body: answer.Body as Readable }
  }

  async remove(path: string): Promise<void> {
    const command = new DeleteObjectCommand(this.object(path))
    await timed((limit) => this.client.send(command, limit)).catch(absentOrFail)
  }

  close(): void {
    this.client.destroy()
  }

  private object(path: string) {
    return { Bucket: this.bucket, Key: this.root + path }
  }
}

type Limit = { abortSignal: AbortSignal }

/** Unlike `AbortSignal.timeout`, this leaves alone a body that is still being streamed after the answer came. */
async function timed<Result>(send: (limit: Limit) => Promise<Result>, timeout = TIMEOUT): Promise<Result> {
  const controller = new AbortController()
  const timer = setTimeout(() => controller.abort(), timeout)
  try {
    return await send({ abortSignal: controller.signal })
  } catch (error) {
    controller.abort()
    throw error
  } finally {
    clearTimeout(timer)
  }
}

function fail(error: unknown): never {
  const isFull = error instanceof S3ServiceException && error.$metadata.httpStatusCode === 507
  throw isFull ? outOfSpace(error) : storeFailure(error)
}

const absentOrFail = (error: Error): undefined => (ABSENT.includes(error.name) ? undefined : fail(error))

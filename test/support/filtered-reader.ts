// A small Iceberg client that has nothing but a token, and reads a table with what its load says.
import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3'
import { Hash } from '@smithy/hash-node'
import { SignatureV4 } from '@smithy/signature-v4'
import { isSafeNumber, parse, stringify } from 'lossless-json'
import { Agent } from 'undici'
import { ok, tablePath } from './client.ts'
import { readAvro, readParquet } from './filtered-formats.ts'

const MOST_POLLS = 10
const agent = new Agent()

/** Snapshot ids need 64 bits. */
const exactly = (text) =>
  parse(text, null, (number) => (isSafeNumber(number) ? Number(number) : BigInt(number)))

export const credentialsIn = (config) => ({
  accessKeyId: config['s3.access-key-id'],
  secretAccessKey: config['s3.secret-access-key'],
  sessionToken: config['s3.session-token'],
})

/** `client` is one of a lab's people. */
export const openTable = async (client, name) => new FilteredReader(client, name, await ok(client.load(name)))

export const readTable = async (client, name) => (await openTable(client, name)).rows()

class FilteredReader {
  constructor(client, name, loaded) {
    const { metadata, config, 'metadata-location': metadataFile } = exactly(loaded.text)
    Object.assign(this, { client, name, loaded, metadata, config, metadataFile })
    this.fields = metadata.schemas.find((each) => each['schema-id'] === metadata['current-schema-id']).fields
    this.credentials = credentialsIn(config)
  }

  manifestList(snapshot = this.metadata['current-snapshot-id']) {
    return this.metadata.snapshots.find((each) => `${each['snapshot-id']}` === `${snapshot}`)['manifest-list']
  }

  /** An object's bytes, through AWS's own client. */
  async get(path, { range = undefined, signal = undefined } = {}) {
    this.s3 ??= new S3Client({
      endpoint: this.config['s3.endpoint'],
      region: this.config['s3.region'],
      forcePathStyle: this.config['s3.path-style-access'] === 'true',
      credentials: this.credentials,
      maxAttempts: 1,
    })
    const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.*)$/.exec(path)
    const { Body } = await this.s3.send(new GetObjectCommand({ Bucket, Key, Range: range }), {
      abortSignal: signal,
    })
    return Buffer.from(await Body.transformToByteArray())
  }

  /**
   * One S3 request and its whole answer, whatever the status. `alter` changes it after it is signed, and `midway` runs
   * before the body is read.
   */
  async send(path, options = {}) {
    const {
      method = 'GET',
      query = {},
      headers = {},
      credentials = this.credentials,
      date,
      replica,
    } = options
    const { alter = (request) => request, midway } = options
    const url = new URL(replica ? `${replica.url}/files` : this.config['s3.endpoint'])
    const signer = new SignatureV4({
      service: 's3',
      region: this.config['s3.region'],
      credentials,
      sha256: Hash.bind(null, 'sha256'),
      uriEscapePath: false,
    })
    const unsigned = {
      method,
      path: path.replace('s3:/', url.pathname),
      query,
      headers: { host: url.host, 'x-amz-content-sha256': 'UNSIGNED-PAYLOAD', ...headers },
    }
    const request = alter(await signer.sign(unsigned, { signingDate: date ?? new Date(Date.now()) }))
    const search = String(new URLSearchParams(request.query))
    const answer = await agent.request({
      origin: url.origin,
      method: request.method,
      path: request.path + (search && `?${search}`),
      headers: request.headers,
    })
    await midway?.()
    const bytes = Buffer.from(await answer.body.arrayBuffer())
    const text = bytes.toString()
    const [, code, message] = /<Code>(.*)<\/Code><Message>(.*)<\/Message>/.exec(text) ?? []
    return { status: answer.statusCode, headers: answer.headers, bytes, text, code, message }
  }

  /** The `data_file` of each entry in a snapshot's manifests. */
  async listFiles(snapshot = undefined) {
    const files = []
    for (const { manifest_path } of await readAvro(await this.get(this.manifestList(snapshot))))
      files.push(...(await readAvro(await this.get(manifest_path))).map((entry) => entry.data_file))
    return files
  }

  paths = async (snapshot = undefined) => (await this.listFiles(snapshot)).map((file) => file.file_path)

  /** A request under the table's own path in the catalog. */
  rest = (method, path, body = undefined) =>
    this.client.request(method, `${tablePath(this.name)}/${path}`, body && stringify(body))

  /** The answer that ends a plan's polling, whatever its status, with the plan's `id`. */
  async settledPlan(request = {}) {
    let answer = await this.rest('POST', 'plan', request)
    const id = answer.body['plan-id']
    for (let polls = 0; answer.body.status === 'submitted' && polls < MOST_POLLS; polls++)
      answer = await this.rest('GET', `plan/${id}`)
    return { ...answer, id }
  }

  /** The `paths` of a plan's files, and the `answers` that gave them. */
  async plan(request = {}) {
    const answers = [await ok(this.settledPlan(request))]
    if (answers[0].body.status !== 'completed') throw new Error(`the plan ended as ${answers[0].text}`)
    // This also visits the answers that it adds.
    for (const { body } of answers) {
      for (const task of body['plan-tasks'] ?? [])
        answers.push(await ok(this.rest('POST', 'tasks', { 'plan-task': task })))
    }
    const tasks = answers.flatMap(({ body }) => body['file-scan-tasks'] ?? [])
    return { id: answers[0].id, answers, paths: tasks.map((task) => task['data-file']['file-path']) }
  }

  rowsIn = async (path) => readParquet(await this.get(path), this.fields)

  async rowsOf(paths) {
    const rows = await Promise.all(paths.map(this.rowsIn))
    return rows.flat().sort((a, b) => a.id - b.id)
  }

  /** By manifests, in the order of their `id`. */
  rows = async (snapshot = undefined) => this.rowsOf(await this.paths(snapshot))

  /** Every row of the files that a plan names, as no residual filter is applied. */
  plannedRows = async (request = {}) => this.rowsOf((await this.plan(request)).paths)
}

// What only a write shows. One table with a random name is staged, created, changed, renamed and dropped.
import { randomBytes, randomUUID } from 'node:crypto'
import { HoldfastError } from '../../errors.ts'
import { type Answer, isRejection, isSuccess } from '../../iceberg/answer.ts'
import { encodeJson } from '../../iceberg/json-scan.ts'
import { identifierOf } from '../../iceberg/names.ts'
import { formatName, leafOf, type Name } from '../../policy/names.ts'
import { lacksUuid } from '../../policy/table/fingerprint.ts'
import { fetchFacts, namespaceExists, pathOf } from '../../upstream/fetch.ts'
import type { Upstream, UpstreamRequest } from '../../upstream/upstream.ts'
import {
  type CheckResult,
  described,
  failed,
  hasFailed,
  limit,
  ok,
  run,
  unknown,
  type Verdict,
  writerOf,
} from './result.ts'

const SCHEMA = {
  type: 'struct',
  'schema-id': 0,
  fields: [{ id: 1, name: 'id', type: 'int', required: false }],
}

export async function checkScratchTable(upstream: Upstream, namespace: Name): Promise<CheckResult[]> {
  // Some catalogs would make the namespace along with the table.
  if (!(await namespaceExists(upstream, namespace))) {
    const sentence = `There is no namespace ${formatName(namespace)}. Give --write one that exists, without the catalog's name.`
    throw new HoldfastError('no_such_namespace', sentence)
  }

  const scratch = new ScratchTable(upstream, namespace)
  const created = await run({ 'staged creates': () => scratch.stage(), creates: () => scratch.create() })
  const changes = {
    'repeated creates': () => scratch.createAgain(),
    commits: () => scratch.commit(),
    renames: () => scratch.rename(),
  }
  return created.concat(await run({ ...(!hasFailed(created) && changes), drops: () => scratch.drop() }))
}

class ScratchTable {
  private readonly name: Name
  private readonly renamed: Name
  /** The names that it may have been given, whether or not it can be loaded there. */
  private readonly used = new Set<Name>()

  constructor(
    private readonly upstream: Upstream,
    private readonly namespace: Name,
  ) {
    const stem = `holdfast_check_${randomBytes(6).toString('hex')}`
    this.name = [...namespace, stem]
    this.renamed = [...namespace, `${stem}_renamed`]
  }

  /** Under the name that is created next, since Lakekeeper keeps a staging until then. */
  async stage(): Promise<Verdict> {
    const answer = await this.sendCreate(true)
    if (!isSuccess(answer))
      return limit(
        `The catalog answers ${described(answer)}, so CREATE TABLE AS fails in clients that stage it.`,
      )
    if (!(await this.load(this.name))) return ok('The table does not exist until it is committed.')
    return limit('The catalog ignores stage-create, and makes the table at once.')
  }

  async create(): Promise<Verdict> {
    const answer = (await this.load(this.name)) ? undefined : await this.sendCreate(false)
    if (answer && !isSuccess(answer))
      return failed(`The catalog answers ${described(answer)}. Let auth create tables there.`)
    const facts = await this.load(this.name)
    return facts
      ? ok(`The table was put at ${facts.location}.`)
      : failed('serviceAuth cannot load the table that was created.')
  }

  async createAgain(): Promise<Verdict> {
    const before = await this.load(this.name)
    const answer = await this.sendCreate(false)
    if ((await this.load(this.name))?.uuid !== before?.uuid)
      return failed('A create replaces the table at its name, so anyone who may create could drop it.')
    return isSuccess(answer)
      ? limit('The catalog answers as if it had made the table. Holdfast checks, and keeps its rules.')
      : ok(`The catalog answers ${answer.status}.`)
  }

  async commit(): Promise<Verdict> {
    const facts = await this.load(this.name)
    if (!facts || lacksUuid(facts)) return unknown('The table has no uuid for a commit to require.')
    const requiring = (uuid: string) =>
      this.post(pathOf({ kind: 'table', name: this.name }), {
        requirements: [{ type: 'assert-table-uuid', uuid }],
        updates: [{ action: 'set-properties', updates: { 'holdfast.check': uuid } }],
      })
    const right = await requiring(facts.uuid)
    if (!isSuccess(right))
      return failed(`The catalog answers ${described(right)} to one that requires the table's uuid.`)
    if (!isSuccess(await requiring(randomUUID())))
      return ok("The catalog refuses one that requires another table's uuid.")
    return limit(
      'The catalog ignores assert-table-uuid, so a commit can land on a table that has just taken the name.',
      'No inheritance',
    )
  }

  async rename(): Promise<Verdict> {
    const before = await this.load(this.name)
    const body = { source: identifierOf(this.name), destination: identifierOf(this.renamed) }
    const answer = await this.taking(this.renamed, this.post({ segments: ['tables', 'rename'] }, body))
    if (!isSuccess(answer))
      return limit(`The catalog answers ${described(answer)}. Holdfast relays that, and changes no rule.`)
    if ((await this.load(this.renamed))?.uuid === before?.uuid) {
      this.used.delete(this.name)
      return ok('The table keeps its uuid, so its rules follow it.')
    }
    return limit(
      'The table is not found at its new name with its uuid, so a rename would lose its allows.',
      'No loss',
    )
  }

  async drop(): Promise<Verdict> {
    let dropped = 0
    for (const name of this.used) {
      const path = pathOf({ kind: 'table', name })
      // S3 Tables drops only with a purge, and Polaris may be set to drop only without.
      let answer = await this.send({ method: 'DELETE', ...path, query: { purgeRequested: 'true' } })
      if (!isSuccess(answer))
        answer = await this.send({ method: 'DELETE', ...path, query: { purgeRequested: 'false' } })
      if (isSuccess(answer)) dropped++
      else if (answer.status !== 404)
        return failed(`The catalog answers ${described(answer)}. Drop ${formatName(name)} yourself.`)
    }
    return dropped > 0 ? ok('The scratch table is gone.') : unknown('There was no scratch table to drop.')
  }

  private load(name: Name) {
    return fetchFacts(this.upstream, { kind: 'table', name })
  }

  private sendCreate(isStaged: boolean): Promise<Answer<Buffer>> {
    const body = { name: leafOf(this.name), schema: SCHEMA, 'stage-create': isStaged }
    return this.taking(this.name, this.post({ namespace: this.namespace, segments: ['tables'] }, body))
  }

  private async taking(name: Name, sent: Promise<Answer<Buffer>>): Promise<Answer<Buffer>> {
    const answer = await sent.catch(() => undefined)
    if (!answer || !isRejection(answer)) this.used.add(name)
    return sent
  }

  private post(path: Pick<UpstreamRequest, 'namespace' | 'segments'>, body: object): Promise<Answer<Buffer>> {
    return this.send({ method: 'POST', ...path, body: encodeJson(body) })
  }

  private send(request: Omit<UpstreamRequest, 'identity'>): Promise<Answer<Buffer>> {
    return this.upstream.send({ ...request, identity: writerOf(this.upstream) })
  }
}

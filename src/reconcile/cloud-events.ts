// CloudEvents 1.0 over HTTP, structured, batched or binary, read into the two events that matter here.

import { z } from 'zod'
import { badRequest } from '../errors.ts'
import { type Identifier, identifierSchema, UNIT_SEPARATOR } from '../iceberg/names.ts'
import { checkShape, parseJson } from '../iceberg/request-body.ts'
import { LIMITS } from '../limits.ts'
import type { TableKind } from '../policy/table/tables.ts'
import { requireAtMost } from '../validation.ts'

export interface TableEvent {
  readonly op: 'rename' | 'drop'
  readonly uuid: string | undefined
  readonly from: Identifier
  /** Lakekeeper does not say where a view went, nor before 0.12 a table. Then `kind` says which to look for. */
  readonly to?: Identifier
  readonly kind?: TableKind
}

export interface ReceivedEvent {
  readonly id: string
  readonly type: string
  /** Absent for every other type of event. */
  readonly event: TableEvent | undefined
}

const uuid = z.string().min(1).max(128).toLowerCase()
// The answer repeats these.
const attribute = z.string().min(1).max(4096)

export const cloudEventSchema = z.looseObject({
  specversion: z.literal('1.0'),
  id: attribute,
  source: z.string().min(1),
  type: attribute,
  data: z.unknown().optional(),
  data_base64: z.base64().optional(),
})
const renameSchema = z.object({
  source: identifierSchema,
  destination: identifierSchema,
  uuid: uuid.optional(),
})
const dropSchema = z.object({ identifier: identifierSchema, uuid: uuid.optional() })
const lakekeeperSchema = z.object({ 'tabular-id': uuid, namespace: z.string(), name: z.string() })

/** A malformed event fails the whole request, before any of it is applied. */
export function readEvents(headers: Readonly<Record<string, string>>, body: unknown): ReceivedEvent[] {
  const raw = headers['ce-specversion'] ? [{ ...attributesIn(headers), data: body }] : [body].flat()
  if (raw.length > LIMITS.events) throw badRequest(`A batch may have at most ${LIMITS.events} events.`)
  let encodedBytes = 0
  // The limits on the body's JSON did not see what is in here.
  const decode = (encoded: string) => {
    encodedBytes += encoded.length
    requireAtMost(LIMITS.encodedEventBytes, 'bytes of data_base64 in its renames and drops', encodedBytes)
    return parseJson(Buffer.from(encoded, 'base64'))
  }
  return raw.map((each) => {
    const envelope = checkShape(cloudEventSchema, each, 'CloudEvent')
    return { id: envelope.id, type: envelope.type, event: tableEventIn(envelope, decode) }
  })
}

function tableEventIn(
  envelope: z.output<typeof cloudEventSchema>,
  decode: (encoded: string) => unknown,
): TableEvent | undefined {
  const { type, id, data_base64: encoded } = envelope
  const data = () => (encoded ? decode(encoded) : envelope.data)
  const read = <Schema extends z.ZodType>(schema: Schema) => checkShape(schema, data(), `data of event ${id}`)

  if (/(^|\.)(table|view)\.renamed$/.test(type)) {
    const { source, destination, uuid } = read(renameSchema)
    return { op: 'rename', uuid, from: source, to: destination }
  }
  if (/(^|\.)(table|view)\.dropped$/.test(type)) {
    const { identifier, uuid } = read(dropSchema)
    return { op: 'drop', uuid, from: identifier }
  }
  if (!/^(rename|drop)(Table|View)$/.test(type)) return undefined

  const { 'tabular-id': uuid, namespace, name } = checkShape(lakekeeperSchema, envelope, `event ${id}`)
  // Lakekeeper joins a namespace's levels with a unit separator in some events, and with dots in others.
  const from = { namespace: namespace.split(namespace.includes(UNIT_SEPARATOR) ? UNIT_SEPARATOR : '.'), name }
  if (type.startsWith('drop')) return { op: 'drop', uuid, from }
  const request = read(renameSchema.nullish())
  const kind = type === 'renameView' ? 'view' : 'table'
  return { op: 'rename', kind, uuid, from: request?.source ?? from, to: request?.destination }
}

function attributesIn(headers: Readonly<Record<string, string>>): Record<string, string> {
  const attributes = Object.entries(headers).filter(([name]) => name.startsWith('ce-'))
  try {
    return Object.fromEntries(attributes.map(([name, value]) => [name.slice(3), decodeURIComponent(value)]))
  } catch {
    throw badRequest('A ce- header is not percent-encoded UTF-8.')
  }
}

// What one replica has counted since its last batch, in bounded memory.
import type { Name } from '../policy/names.ts'
import type { readGaps, refusals } from '../store/schema/reads.ts'
import { allStorable, digestOf, storable, storableKey } from './storable.ts'

export const HOUR_MS = 3_600_000
/** Upper estimates, of an entry and of a string in it. */
const ENTRY_BYTES = 400
const bytesOf = (texts: readonly string[]): number =>
  texts.reduce((sum, text) => sum + 2 * text.length + 40, 0)

export const hourOf = (time: number): number => Math.floor(time / HOUR_MS) * HOUR_MS

/** Some columns of a table, under one name. Loads of one record share it. */
export class Reading {
  readonly name: Name
  readonly nameKey: string
  readonly columns: readonly string[]
  readonly uncertainColumns: readonly string[]
  readonly asViewOwner: boolean
  readonly digest: string

  constructor(
    readonly tableId: string | null,
    name: Name,
    columns: readonly string[],
    { asViewOwner = false, uncertainColumns = [] as readonly string[] } = {},
  ) {
    this.name = allStorable(name)
    this.nameKey = storableKey(name)
    this.columns = allStorable([...new Set(columns)].sort())
    this.uncertainColumns = allStorable([...new Set(uncertainColumns)].sort())
    this.asViewOwner = asViewOwner
    this.digest = digestOf(tableId, this.name, this.columns, this.uncertainColumns, asViewOwner)
  }
}

export interface Counted {
  count: number
  /** In milliseconds. */
  first: number
  last: number
}

export interface Read {
  readonly user: string
  readonly engine: string | null
  readonly reading: Reading
}

interface Readers {
  readonly reading: Reading
  /** One count for each engine and hour. */
  readonly byUser: Map<string, (Read & Counted)[]>
}

export type Refusal = Omit<typeof refusals.$inferSelect, 'id' | keyof Counted>
export type GapKind = (typeof readGaps.$inferSelect)['kind']

/** Whoever an observed catalog serves without a token. */
export const isStranger = ({ user }: Pick<Refusal, 'user'>): boolean => user === 'anonymous'

function add(counted: Counted, count: number, now: number): true {
  counted.count += count
  counted.first = Math.min(counted.first, now)
  counted.last = Math.max(counted.last, now)
  return true
}

export class Tally {
  readonly refusals = new Map<string, Omit<Refusal, 'columns'> & Counted & { columns: Set<string> }>()
  readonly gaps = new Map<string, Counted & { kind: GapKind }>()
  /** By rule id. The policy bounds it. */
  readonly allowUses = new Map<string, number>()
  /** By digest and then by user. A joined key would cost every load a new string. */
  private readonly readings = new Map<string, Readers>()
  /** Apart, so that refusals cannot crowd out reads, nor strangers anyone else. */
  private readonly room: Record<'reads' | 'refusals' | 'strangers', number>

  constructor(private readonly bytes: number) {
    this.room = { reads: bytes * 0.7, refusals: bytes * 0.25, strangers: bytes * 0.05 }
  }

  get isEmpty(): boolean {
    return this.readings.size + this.refusals.size + this.gaps.size + this.allowUses.size === 0
  }

  /** Whether to write it early. Strangers have no say in that. */
  get isFilling(): boolean {
    return this.room.reads < this.bytes * 0.35 || this.room.refusals < this.bytes * 0.125
  }

  /** Those of one reading are next to each other. */
  *reads(): Generator<Read & Counted> {
    for (const { byUser } of this.readings.values()) for (const theirs of byUser.values()) yield* theirs
  }

  /** False if there is no room for it. */
  addRead({ user: name, engine, reading: given }: Read, count: number, now: number): boolean {
    // Two counts for one stored name would have one id, which Postgres refuses within a statement.
    const user = storable(name)
    const shared = this.readings.get(given.digest)
    const theirs = shared?.byUser.get(user)
    const hour = hourOf(now)
    const known = theirs?.find((read) => read.engine === engine && hourOf(read.first) === hour)
    if (known) return add(known, count, now)
    const bytes = shared
      ? 0
      : 2 * ENTRY_BYTES + bytesOf([given.nameKey, ...given.name, ...given.columns, ...given.uncertainColumns])
    if (!this.take('reads', bytes + ENTRY_BYTES + 2 * bytesOf([user]))) return false
    const readers = shared ?? { reading: given, byUser: new Map() }
    const read = { user, engine, reading: readers.reading, count, first: now, last: now }
    readers.byUser.set(user, theirs ? [...theirs, read] : [read])
    if (!shared) this.readings.set(given.digest, readers)
    return true
  }

  /** False if there is no room for it. */
  addRefusal(refusal: Refusal, now: number): boolean {
    const { user, engine, action, type, name, lacks, reason } = refusal
    const key = JSON.stringify([user, engine, action, type, name, lacks, reason])
    const known = this.refusals.get(key)
    const added = allStorable(refusal.columns).filter((column) => !known?.columns.has(column))
    const bytes = known ? 0 : ENTRY_BYTES + bytesOf([key, user, ...name, ...refusal.groups, ...refusal.rules])
    if (!this.take(isStranger(refusal) ? 'strangers' : 'refusals', bytes + bytesOf(added))) return false
    for (const column of added) known?.columns.add(column)
    if (known) return add(known, 1, now)
    const texts = { user: storable(user), name: allStorable(name), groups: allStorable(refusal.groups) }
    this.refusals.set(key, { ...refusal, ...texts, columns: new Set(added), count: 1, first: now, last: now })
    return true
  }

  addGap(kind: GapKind, { count, first, last }: Counted): void {
    const key = `${hourOf(first)} ${kind}`
    const known = this.gaps.get(key) ?? { kind, count: 0, first, last }
    add(known, count, first)
    add(known, 0, last)
    this.gaps.set(key, known)
  }

  private take(share: keyof Tally['room'], bytes: number): boolean {
    if (bytes > this.room[share]) return false
    this.room[share] -= bytes
    return true
  }
}

import { z } from 'zod'

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z.string().optional(),
})

export interface Page<Item> {
  readonly items: Item[]
  readonly next: string | null
}

export const pageSchema = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: z.string().nullable() })

export const byName = ({ name }: { name: string }): string => name

/** The cursor is the last key shown, so paging neither skips nor repeats when items come and go. */
export function pageOf<Item>(
  items: Iterable<Item>,
  keyOf: (item: Item) => string,
  query: z.output<typeof pageQuery>,
): Page<Item> {
  return pageOfMatches(items, keyOf, (item) => item, query)
}

/** A page of what `match` makes of the candidates, which stops being called once the page is full. */
export function pageOfMatches<Candidate, Item>(
  candidates: Iterable<Candidate>,
  keyOf: (candidate: Candidate) => string,
  match: (candidate: Candidate) => Item | undefined,
  { limit, cursor }: z.output<typeof pageQuery>,
): Page<Item> {
  const after = cursor === undefined ? undefined : Buffer.from(cursor, 'base64url').toString()
  const rest = Array.from(candidates, (candidate) => ({ key: keyOf(candidate), candidate }))
    .filter(({ key }) => after === undefined || key > after)
    .sort((a, b) => (a.key < b.key ? -1 : 1))
  const items: Item[] = []
  let last = ''
  for (const { key, candidate } of rest) {
    const item = match(candidate)
    if (item === undefined) continue
    if (items.length === limit) return { items, next: Buffer.from(last).toString('base64url') }
    items.push(item)
    last = key
  }
  return { items, next: null }
}

import { z } from 'zod'

const NOT_A_TIME = 'must be a date or a time with its zone, such as 2026-03-01 or 2026-03-01T09:30:00Z'

const isTime = (text: string) =>
  [z.iso.date(), z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 })].some(
    (format) => format.safeParse(text).success,
  )
// An unescaped plus in a query arrives as a space.
const withZone = (text: string) => text.replace(/ (\d\d:\d\d)$/, '+$1')

export const time = z
  .string()
  .overwrite(withZone)
  .refine(isTime, NOT_A_TIME)
  .transform((text) => new Date(text))

export const timeOrVersion = z
  .preprocess((value) => (typeof value === 'number' ? String(value) : value), z.string().overwrite(withZone))
  .refine((text) => /^\d{13}$/.test(text) || isTime(text), `${NOT_A_TIME}, or a policy version`)
  .transform((text) => (/^\d+$/.test(text) ? Number(text) : new Date(text)))
  .describe('A past date, time or policy version')

export const commaSeparated = <Item extends z.ZodType<unknown, string>>(item: Item) =>
  z
    .string()
    .transform((text): z.input<Item>[] => text.split(',').map((part) => part.trim() as z.input<Item>))
    .pipe(z.array(item))

export const historyStartSchema = z.iso
  .datetime()
  .nullable()
  .describe('What came before this time has been pruned')

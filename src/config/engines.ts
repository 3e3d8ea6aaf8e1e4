import { z } from 'zod'
import { sameName } from '../policy/names.ts'
import { keyword } from '../policy/rule-spec.ts'
import {
  catalogNames,
  distinctBy,
  duration,
  flag,
  oneKindOf,
  secrets,
  slug,
  subjects,
  text,
} from './values.ts'

// An issuer alone would make an engine of everyone who signs in there.
const identity = z
  .record(z.string(), z.union([text, z.number(), z.boolean()]))
  .refine(
    (claims) => (Object.keys(claims).length === 1 ? 'client' in claims : 'iss' in claims),
    'must be {client: ID}, or iss together with at least one more claim',
  )

const feedFields = {
  name: slug,
  identity: identity.optional(),
  secret: secrets,
  catalogs: catalogNames,
  dialect: keyword(['trino', 'starrocks', 'spark']).default('trino'),
  otherCatalogs: keyword(['deny', 'allow']).default('deny'),
  admins: subjects,
  impersonators: subjects,
  ephemeral: flag.default(false),
  liveFor: duration('35s'),
}

const rangerEngine = z.strictObject({ ...feedFields, kind: z.literal('ranger'), pollHold: duration('20s') })
const opaEngine = z.strictObject({ ...feedFields, kind: z.literal('opa') })
const planEngine = z.strictObject({ name: slug, kind: z.literal('plan'), identity })
const engine = oneKindOf('kind', [rangerEngine, opaEngine, planEngine])

export const enginesSchema = distinctBy(engine, 'name').default([])

export type EngineConfig = z.output<typeof engine>
export type RangerEngine = z.output<typeof rangerEngine>
export type OpaEngine = z.output<typeof opaEngine>

/** A `plan` engine asks about whichever table it loads, so it serves every catalog. */
export function enginesOf(engines: readonly EngineConfig[], catalog: string): EngineConfig[] {
  return engines.filter(
    (candidate) =>
      candidate.kind === 'plan' ||
      Object.values(candidate.catalogs).some((name) => sameName([name], [catalog])),
  )
}

export const isRangerEngine = (candidate: EngineConfig): candidate is RangerEngine =>
  candidate.kind === 'ranger'

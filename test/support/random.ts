import { createHash } from 'node:crypto'

/** The same choices for the same seed. */
export function seeded(seed) {
  let draws = 0
  const below = (bound) => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() % bound
  return { below, pick: (items) => items[below(items.length)] }
}

/** Options for fast-check, which PROPERTY_RUNS and PROPERTY_SEED override. */
export const propertyRuns = (runs) => ({
  numRuns: Number(process.env.PROPERTY_RUNS ?? runs),
  seed: Number(process.env.PROPERTY_SEED ?? 1),
})

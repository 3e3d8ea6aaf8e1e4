import { Multimap } from '../table/multimap.ts'
import { endsOf, type Glob, globKey, matchesFolded } from './glob.ts'

// Two lengths share one small integer, which an array holds inline. Folding cannot make a level this long.
const LENGTH_BASE = 2 ** 15

/** Values under globs, filed by each glob's fixed start and end: a name is only tried where it has both. */
export class PatternMap<Value> {
  private readonly byEnds = new Multimap<{ readonly glob: Glob; readonly value: Value }>()
  private readonly endLengths: number[] = []

  /** The glob must be new. */
  set(glob: Glob, value: Value): void {
    const [start, end] = endsOf(glob)
    this.byEnds.add(endsKey(start, end), { glob, value })
    const lengths = start.length * LENGTH_BASE + end.length
    if (!this.endLengths.includes(lengths)) this.endLengths.push(lengths)
  }

  delete(glob: Glob): void {
    const key = endsKey(...endsOf(glob))
    const entry = this.byEnds.get(key).find((each) => globKey(each.glob) === globKey(glob))
    if (entry) this.byEnds.delete(key, entry)
  }

  collectMatches(folded: string, into: Value[]): void {
    for (const lengths of this.endLengths) {
      const start = Math.floor(lengths / LENGTH_BASE)
      const end = lengths % LENGTH_BASE
      if (start + end > folded.length) continue
      const key = endsKey(folded.slice(0, start), folded.slice(folded.length - end))
      for (const { glob, value } of this.byEnds.get(key)) if (matchesFolded(glob, folded)) into.push(value)
    }
  }
}

const endsKey = (start: string, end: string): string => (end ? `${start}\x1e${end}` : start)

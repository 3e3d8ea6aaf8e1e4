import { closest } from '../../wording.ts'

const COMPARED = 200

/** `closest`, for any number of candidates. A slip leaves both ends of a word alone, so those pick the few to compare. */
export function likeliest(word: string, candidates: Iterable<string>): string | undefined {
  const all = [...new Set(candidates)].filter((each) => each !== word)
  if (all.length <= COMPARED) return closest(word, all)
  const byScore: string[][] = []
  for (const candidate of all) {
    const score = sharedEnds(word, candidate)
    byScore[score] ??= []
    if (byScore[score].length < COMPARED) byScore[score].push(candidate)
  }
  return closest(word, byScore.reverse().flat().slice(0, COMPARED))
}

export const didYouMean = (meant: string | undefined): string => (meant ? ` Did you mean ${meant}?` : '')

function sharedEnds(a: string, b: string): number {
  const shortest = Math.min(a.length, b.length)
  let [start, end] = [0, 0]
  while (start < shortest && a[start] === b[start]) start++
  while (start + end < shortest && a[a.length - 1 - end] === b[b.length - 1 - end]) end++
  return start + end
}

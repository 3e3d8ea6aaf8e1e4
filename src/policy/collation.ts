// Lakekeeper compares names by ICU's root collation at its second level. Beyond case, that ignores invisible
// characters, and equates the digits of different scripts, and katakana with hiragana. Accents stay distinct.
import { fold, isAscii, type Name } from './names.ts'

const { compare } = new Intl.Collator('und', { sensitivity: 'accent' })

// One character for each class that has been met, in the collation's order. ASCII stands for its own classes.
const representatives = [
  '',
  ...new Set(Array.from({ length: 0x5f }, (_, index) => fold(String.fromCharCode(0x20 + index)))),
].sort(compare)
// The collation equates none of these with another character, and they would make the list long.
const STANDS_ALONE = /[\p{Unified_Ideograph}\p{Cn}\p{Co}\p{Cs}]/u

/** Equal for texts that the collation equates character by character. It varies between runs, so is never stored. */
export function collate(text: string): string {
  const folded = fold(text)
  if (isAscii(folded)) return folded
  return Array.from(folded.normalize('NFD'), representativeOf).join('').normalize('NFC')
}

export const collatesAlike = (a: Name, b: Name): boolean =>
  a.length === b.length && a.every((level, index) => compare(level, b[index] ?? '') === 0)

function representativeOf(character: string): string {
  if (STANDS_ALONE.test(character)) return character
  let [low, high] = [0, representatives.length]
  while (low < high) {
    const middle = (low + high) >> 1
    const known = representatives[middle] as string
    const order = compare(character, known)
    if (order === 0) return known
    if (order < 0) high = middle
    else low = middle + 1
  }
  representatives.splice(low, 0, character)
  return character
}

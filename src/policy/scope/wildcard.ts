/** Ranger's wildcards: `*` is any text and `?` any one character. Neither can be escaped. */
export function matchesWildcard(pattern: string, text: string): boolean {
  let [at, read, star, resume] = [0, 0, -1, 0]
  while (read < text.length) {
    if (pattern[at] === '*') [star, resume] = [at++, read]
    else if (pattern[at] === '?' || pattern[at] === text[read]) [at, read] = [at + 1, read + 1]
    // Only the last star is ever retried, which bounds the cost by the product of the two lengths.
    else if (star >= 0) [at, read] = [star + 1, ++resume]
    else return false
  }
  while (pattern[at] === '*') at++
  return at === pattern.length
}

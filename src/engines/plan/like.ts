/** What a LIKE pattern asks for, if that is only a whole value or a prefix, which every target can test. */
export function readLike(pattern: string): { text: string; isPrefix: boolean } | undefined {
  const [, escaped, wildcards] = /^((?:[^\\%_]|\\.)*)(%*)$/su.exec(pattern) ?? []
  if (escaped === undefined) return undefined
  return { text: escaped.replace(/\\(.)/gsu, '$1'), isPrefix: wildcards !== '' }
}

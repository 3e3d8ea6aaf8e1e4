import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseAllDocuments,
  visit,
  type YAMLError,
} from 'yaml'
import type { z } from 'zod'
import { HoldfastError, messageOf } from '../errors.ts'
import { describeIssues, type Problem } from '../validation.ts'
import { readTextFile, type TextFile } from './text-file.ts'

const SYNTAX_HINTS: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  DUPLICATE_KEY: 'Remove one, or start a new list entry with "- ".',
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and put quotes round a value that contains ": ".',
  BAD_INDENT: 'Line this up with the entries around it, and check for an unclosed bracket.',
  MISSING_CHAR: 'Check for an unclosed quote or bracket, or a missing colon or dash.',
  UNEXPECTED_TOKEN: 'If a value starts with a quote, put quotes round all of it.',
}

/** What copying from a web page or a chat leaves in a file. */
const PASTE_MARKS: readonly (readonly [RegExp, string])[] = [
  [
    /^ {0,3}(```|~~~)[\w ]*$/m,
    'this is a Markdown fence, not YAML. Remove the opening and the closing fence, and any text outside them.',
  ],
  [
    // In the indentation, beside a colon, comma or bracket, or at the end of a line; but not in quotes or a comment.
    /^(?=.*[\u00a0\u202f])(?:[ -]*[\u00a0\u202f]|(?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*?(?:[:,[{] ?[\u00a0\u202f]|[\u00a0\u202f](?: ?[:,\]}#]|$)))/m,
    'this line has a no-break space, which looks like a space but is not one to YAML. Replace each in the file with an ordinary space.',
  ],
]

const QUOTE = 'Put it in quotes.'
const STANDARD_TAGS = 'tag:yaml.org,2002:'

export const parseYaml = (text: string, lineCounter?: LineCounter): Document.Parsed[] =>
  parseAllDocuments(text, { lineCounter, prettyErrors: false, merge: true })

/** A YAML or JSON file whose mistakes are reported as `file:line: what`. */
export class YamlFile {
  readonly content: TextFile
  readonly documents: readonly Document.Parsed[]
  private readonly lines = new LineCounter()

  constructor(readonly path: string) {
    try {
      this.content = readTextFile(path)
    } catch (error) {
      throw invalid([`Cannot read ${path}: ${messageOf(error)}`])
    }
    this.documents = parseYaml(this.content.text, this.lines)
    const [first] = this.documents.flatMap((document) => document.errors)
    if (first) {
      // The parser's own words for pasted text point elsewhere, often at another line.
      const pasted = this.pasteMarks()
      throw pasted.length > 0
        ? invalid(pasted)
        : this.mistakeAt(first.pos[0], first.message, SYNTAX_HINTS[first.code])
    }
    for (const document of this.documents) this.refuseTags(document)
  }

  check<Schema extends z.ZodType>(schema: Schema, document: Document.Parsed | undefined): z.output<Schema> {
    const result = schema.safeParse(this.valueOf(document), { reportInput: true })
    if (result.success) return result.data
    throw invalid(this.located(document, describeIssues(result.error)))
  }

  /** Each problem at its line, after whatever may have caused them. */
  located(document: Document.Parsed | undefined, problems: readonly Problem[]): string[] {
    return [
      ...this.pasteMarks(),
      ...problems.map(({ path, text }) => `${this.placeOf(document, path)}: ${text}`),
    ]
  }

  valueOf(document: Document.Parsed | undefined): unknown {
    try {
      // The library's default of 100 would refuse a list of subjects that many rules share.
      return document?.toJS({ maxAliasCount: 100_000 }) ?? {}
    } catch (error) {
      visit(document ?? null, {
        Alias: (_key, alias) => {
          if (!document || alias.resolve(document)) return
          throw this.mistakeAt(alias.range?.[0], 'YAML reads a value that starts with * as an alias', QUOTE)
        },
      })
      throw this.mistakeAt(document?.range[0], messageOf(error))
    }
  }

  /** `file:line` of the value at `path` or, if that is missing, of the nearest thing around it. */
  placeOf(document: Document.Parsed | undefined, path: readonly PropertyKey[]): string {
    let node: unknown = document?.contents
    let offset = document?.contents?.range[0] ?? 0
    for (const step of path) {
      const marker = pairIn(node, String(step))?.key ?? childOf(node, step)
      node = childOf(node, step)
      if (isNode(marker)) offset = marker.range?.[0] ?? offset
    }
    return this.lineAt(offset)
  }

  private mistakeAt(offset = 0, ...sentences: (string | undefined)[]): HoldfastError {
    return invalid([this.locate(offset, sentences.filter(Boolean).join('. '))])
  }

  locate(offset: number, message: string): string {
    return `${this.lineAt(offset)}: ${message}`
  }

  /** Only for a file that is refused anyway: inside a value, either may be meant. */
  private pasteMarks(): string[] {
    return PASTE_MARKS.flatMap(([pattern, message]) => {
      const found = pattern.exec(this.content.text)
      return found ? this.locate(found.index, message) : []
    })
  }

  /** The library drops a tag that it does not know, which would turn `! (a = 1)` into `(a = 1)`. */
  private refuseTags(document: Document.Parsed): void {
    visit(document, {
      Node: (_key, { tag, range }) => {
        if (!tag || tag.startsWith(STANDARD_TAGS)) return
        const fix = `${QUOTE} In a filter, write NOT.`
        throw this.mistakeAt(range?.[0], 'YAML reads a value that starts with ! as a tag', fix)
      },
    })
  }

  private lineAt(offset: number): string {
    return `${this.path}:${Math.max(1, this.lines.linePos(offset).line)}`
  }
}

export const invalid = (problems: readonly string[]) =>
  new HoldfastError('invalid_config', problems.join('\n'))

/** The entry of a map with this key or, failing that, with this key in another case. */
export function pairIn(node: unknown, key: string): Pair | undefined {
  const keyOf = (pair: Pair) => (isScalar(pair.key) ? String(pair.key.value) : '')
  const pairs = isMap(node) ? node.items : []
  return (
    pairs.find((pair) => keyOf(pair) === key) ??
    pairs.find((pair) => keyOf(pair).toLowerCase() === key.toLowerCase())
  )
}

/** One value stands for a list of one. */
export function childOf(node: unknown, step: PropertyKey): unknown {
  if (typeof step !== 'number') return pairIn(node, String(step))?.value
  return isSeq(node) ? node.items[step] : node
}

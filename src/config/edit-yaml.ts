// Edits of a YAML document that leave its comments, order and spacing as they were.
import { isDeepStrictEqual } from 'node:util'
import {
  type Document,
  isCollection,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type Node,
  visit,
  type YAMLMap,
} from 'yaml'
import { pairIn, parseYaml, type YamlFile } from './yaml-file.ts'

export function setIn(document: Document, map: YAMLMap, key: string, value: unknown): void {
  const pair = pairIn(map, key)
  const old = pair?.value
  // One value that was written without a list stays that way.
  const plain = isScalar(old) && Array.isArray(value) && value.length === 1 ? value[0] : value
  const node: Node = document.createNode(plain, { flow: !isCollection(old) || Boolean(old.flow) })
  if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore })
  if (isScalar(old) && isScalar(node)) node.type = old.type
  if (isSeq(old) && isSeq(node)) {
    // Members that stay keep their own comments.
    const written = new Map(old.items.filter(isScalar).map((item) => [String(item.value), item]))
    node.items = node.items.map((item) => (isScalar(item) && written.get(String(item.value))) || item)
  }
  if (pair) pair.value = node
  else map.add(document.createPair(key, node))
}

/** What stays keeps its comments. What was inherited through `<<` is spelled out. */
export function setLists(
  document: Document,
  map: YAMLMap,
  lists: Readonly<Record<string, readonly string[]>>,
): void {
  map.items = map.items.filter(({ key }) => Object.hasOwn(lists, String(key)))
  const written = new Map(map.items.map((pair) => [String(pair.key), pair.value]))
  for (const [name, values] of Object.entries(lists)) {
    const old = written.get(name)
    if (!written.has(name)) map.add(document.createPair(name, values, { flow: true }))
    else if (!(isNode(old) && isDeepStrictEqual([old.toJS(document)].flat().map(String), values)))
      setIn(document, map, name, values)
  }
}

export function deleteFrom(document: Document, map: YAMLMap, key: string): void {
  // What the map inherits through `<<` is spelled out, or the key would come back from there.
  const own = map.items.filter((pair) => !(isScalar(pair.key) && pair.key.source === '<<'))
  if (own.length < map.items.length) {
    const values: Record<string, unknown> = map.toJS(document, { maxAliasCount: -1 })
    map.items = own
    for (const [name, value] of Object.entries(values))
      if (!pairIn(map, name)) setIn(document, map, name, value)
  }
  map.delete(pairIn(map, key)?.key)
}

/** Spells out every alias of something inside `edited`, so that the edit changes no other entry. */
export function detach(document: Document, edited: unknown): void {
  const anchored = new Set<unknown>()
  if (isNode(edited))
    visit(edited, (_key, node) => void (!isPair(node) && (node as Node | null)?.anchor && anchored.add(node)))
  if (anchored.size === 0) return
  visit(document, {
    Alias(_key, alias) {
      const target = alias.resolve(document)
      return anchored.has(target) ? document.createNode(target?.toJS(document), { flow: true }) : undefined
    },
  })
}

export function render({ path, content: { text } }: YamlFile, documents: readonly Document[]): string {
  const indent = /^[ \t]+(?=[^\s#])/m.exec(text)?.[0] ?? '  '
  const valuesOf = (all: readonly Document[]) => all.map((document) => document.toJS({ maxAliasCount: -1 }))
  const values = valuesOf(documents)
  if (/\.json$/i.test(path) && values.length === 1) return `${JSON.stringify(values[0], null, indent)}\n`

  const options = {
    lineWidth: 0,
    indent: /^- /m.test(text) ? 2 : Math.max(2, indent.length),
    indentSeq: !/^- /m.test(text),
    flowCollectionPadding: /[[{] \S/.test(text),
  }
  const plain = documents.map((document) => document.toString(options)).join('')
  // The library evens out spacing. Lines that differ only in that get theirs back, if the meaning stays.
  const shapeOf = (line: string) => line.replace(/(?<=\S)\s+/g, '')
  const originals = new Map(text.split('\n').map((line) => [shapeOf(line), line]))
  const kept = new Set(text.split('\n'))
  const faithful = plain
    .split('\n')
    .map((line) => (kept.has(line) ? line : (originals.get(shapeOf(line)) ?? line)))
    .join('\n')
    .replace(/\n(\n#.*)/g, (spaced, comment) => (text.includes(spaced) ? spaced : comment))
  return isDeepStrictEqual(valuesOf(parseYaml(faithful)), values) ? faithful : plain
}

// Changes entries in policy files, and leaves their comments, order and spacing as they were.
import { isDeepStrictEqual } from 'node:util'
import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type Node,
  visit,
  type YAMLMap,
  YAMLSeq,
} from 'yaml'
import { compactRule, type RuleSpec } from '../policy/rule-spec.ts'
import type { PolicyFiles } from './policy-files.ts'
import { rewriteTextFile } from './text-file.ts'
import { childOf, pairIn, parseYaml, type YamlFile } from './yaml-file.ts'

/** Collects edits in memory. Nothing is written until `save`. */
export class PolicyEditor {
  private readonly touched = new Map<YamlFile, Document[]>()
  private readonly ruleNodes = new Map<string, { file: YamlFile; document: Document; node: unknown }>()

  constructor(private readonly files: PolicyFiles) {
    // Found first, because edits shift the positions in a list.
    for (const { id } of files.policy.rules) {
      const found = files.definitionOf('rule', id)
      if (found)
        this.ruleNodes.set(id, { ...found, node: found.path.reduce(childOf, found.document.contents) })
    }
  }

  /** Sets these fields of a rule to what `live` has. */
  updateRule(live: RuleSpec, fields: readonly string[]): void {
    const { document, node } = this.openRule(live.id)
    if (!isMap(node)) return
    const values: Record<string, unknown> = live
    for (const field of fields) {
      if (values[field] === undefined) deleteFrom(document, node, field)
      else setIn(document, node, field, values[field])
    }
  }

  removeRule(id: string): void {
    const { document, node } = this.openRule(id)
    const list = listOfRules(document)
    const index = list.items.indexOf(node)
    const [removed] = list.items.splice(index, 1)
    // A comment above a rule often heads the rules after it too.
    const comments = isNode(removed)
      ? [removed.commentBefore, isMap(removed) && !removed.flow && removed.comment]
      : []
    const next = list.items[index]
    if (isNode(removed) && isNode(next)) {
      next.commentBefore = [...comments, next.commentBefore].filter(Boolean).join('\n') || undefined
      next.spaceBefore = index > 0 && (removed.spaceBefore || next.spaceBefore)
    } else if (comments.some(Boolean)) {
      list.comment = [...comments, list.comment].filter(Boolean).join('\n')
    }
  }

  /** Adds a rule right after the one named `after` if that is here, and otherwise at the end. */
  addRule(rule: RuleSpec, after = ''): void {
    const anchor = this.ruleNodes.get(after)
    const document = anchor ? this.open(anchor.file, anchor.document) : this.openFirst()
    const list = listOfRules(document)
    const node = document.createNode({}) as YAMLMap
    for (const [field, value] of Object.entries(compactRule(rule))) setIn(document, node, field, value)
    node.flow = isMap(anchor?.node) && anchor.node.flow
    node.spaceBefore = list.items.some((item) => isNode(item) && item.spaceBefore)
    if (list.items.length === 0) list.flow = false
    const index = list.items.indexOf(anchor?.node)
    list.items.splice(index < 0 ? list.items.length : index + 1, 0, node)
  }

  /** Sets a role's members or, without any given, removes it. */
  setRole(name: string, members: readonly string[] | undefined): void {
    const found = this.files.definitionOf('role', name)
    const document = found ? this.open(found.file, found.document) : this.openFirst()
    const top = topOf(document)
    if (!isMap(childOf(top, 'roles')))
      top.set(pairIn(top, 'roles')?.key ?? document.createNode('roles'), document.createNode({}))
    const roles = childOf(top, 'roles') as YAMLMap
    detach(document, found && childOf(roles, name))
    if (!members) deleteFrom(document, roles, name)
    else if (found) setIn(document, roles, name, members)
    else roles.add(document.createPair(name, members, { flow: true }))
  }

  /** Returns the paths that it wrote. */
  save(): string[] {
    const texts = [...this.touched].map(([file, documents]) => [file, render(file, documents)] as const)
    for (const [file, text] of texts) rewriteTextFile(file.path, { ...file.content, text })
    return texts.map(([file]) => file.path)
  }

  private openRule(id: string) {
    const found = this.ruleNodes.get(id)
    if (!found) throw new Error(`Rule ${id} is not in the files.`)
    detach(this.open(found.file, found.document), found.node)
    return found
  }

  private open(file: YamlFile, document: Document): Document {
    if (!this.touched.has(file)) this.touched.set(file, [...file.documents])
    return document
  }

  private openFirst(): Document {
    const file = this.files.files[0] as YamlFile
    // A file of nothing but comments has no document yet.
    const blank = () => parseYaml(`${file.content.text}\nversion: 1\n`.trimStart())
    if (!this.touched.has(file))
      this.touched.set(file, file.documents.length > 0 ? [...file.documents] : blank())
    return this.touched.get(file)?.[0] as Document
  }
}

function topOf(document: Document): YAMLMap {
  if (!isMap(document.contents)) document.contents = document.createNode({ version: 1 })
  return document.contents as YAMLMap
}

function listOfRules(document: Document): YAMLSeq {
  const top = topOf(document)
  const rules = childOf(top, 'rules')
  if (isSeq(rules)) return rules
  const list = new YAMLSeq()
  if (isMap(rules)) list.add(rules)
  top.set(pairIn(top, 'rules')?.key ?? document.createNode('rules'), list)
  return list
}

function setIn(document: Document, map: YAMLMap, key: string, value: unknown): void {
  const pair = pairIn(map, key)
  const old = pair?.value
  // One value that was written without a list stays that way.
  const plain = isScalar(old) && Array.isArray(value) && value.length === 1 ? value[0] : value
  const node: Node = document.createNode(plain, { flow: !isCollection(old) || Boolean(old.flow) })
  if (isNode(old)) Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore })
  if (isScalar(old) && isScalar(node)) node.type = old.type
  if (isSeq(old) && isSeq(node)) {
    // Members that stay keep their own comments.
    const written = new Map(old.items.filter(isScalar).map((item) => [item.value, item]))
    node.items = node.items.map((item) => (isScalar(item) && written.get(item.value)) || item)
  }
  if (pair) pair.value = node
  else map.add(document.createPair(key, node))
}

function deleteFrom(document: Document, map: YAMLMap, key: string): void {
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
function detach(document: Document, edited: unknown): void {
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

function render({ path, content: { text } }: YamlFile, documents: readonly Document[]): string {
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

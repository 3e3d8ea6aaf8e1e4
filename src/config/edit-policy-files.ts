// Changes entries in policy files, and leaves their comments, order and spacing as they were.
import { type Document, isMap, isNode, isSeq, type YAMLMap, YAMLSeq } from 'yaml'
import { type AttributeValues, compactRule, type RuleSpec } from '../policy/rule-spec.ts'
import { deleteFrom, detach, render, setIn, setLists } from './edit-yaml.ts'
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
    const roles = sectionOf(document, 'roles')
    detach(document, found && childOf(roles, name))
    if (!members) deleteFrom(document, roles, name)
    else if (found) setIn(document, roles, name, members)
    else roles.add(document.createPair(name, members, { flow: true }))
  }

  /** Sets a subject's attributes or, without any given, removes it. */
  setAttributes(subject: string, attributes: AttributeValues | undefined): void {
    const found = this.files.definitionOf('attributes', subject)
    const document = found ? this.open(found.file, found.document) : this.openFirst()
    const section = sectionOf(document, 'attributes')
    const key = String(found?.path[1] ?? subject)
    const node = found && childOf(section, key)
    detach(document, node)
    if (!attributes) deleteFrom(document, section, key)
    else if (!found) section.add(document.createPair(key, attributes, { flow: true }))
    else if (isMap(node)) setLists(document, node, attributes)
    else setIn(document, section, key, attributes)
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

function sectionOf(document: Document, name: string): YAMLMap {
  const top = topOf(document)
  if (!isMap(childOf(top, name)))
    top.set(pairIn(top, name)?.key ?? document.createNode(name), document.createNode({}))
  return childOf(top, name) as YAMLMap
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

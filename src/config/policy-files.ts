import { readdirSync, statSync } from 'node:fs'
import { join, sep } from 'node:path'
import type { Document } from 'yaml'
import { HoldfastError, orRefusal } from '../errors.ts'
import type { PlannedEntry } from '../policy/plan/apply.ts'
import { type PolicyDocument, policyDocumentSchema } from '../policy/rule-spec.ts'
import { isRecord } from '../validation.ts'
import { doubtsAbout, mistakesOf, RULE_KEYS } from './policy-mistakes.ts'
import { invalid, YamlFile } from './yaml-file.ts'

const POLICY_FILE = /\.(ya?ml|json)$/i
const KEYS = ['version', 'policyVersion', 'roles', 'rules', ...RULE_KEYS]
const MASK_KEYS = ['constant', 'column', 'substring', 'concat', 'separator']

/** Where a rule or role is written. */
interface Definition {
  readonly file: YamlFile
  readonly document: Document.Parsed
  readonly path: readonly ['rules', number] | readonly ['roles', string]
}

/** One policy, from a file or from every YAML and JSON file below a folder. */
export class PolicyFiles {
  readonly policy: PolicyDocument = { version: 1, roles: {}, rules: [] }
  readonly files: YamlFile[] = []
  private readonly definitions = new Map<string, Definition>()

  /** Throws every mistake in every file at once. */
  constructor(path: string) {
    const paths = filesAt(path)
    // Applying nothing would delete every rule, which a mistyped path should not do.
    if (paths.length === 0) throw invalid([`${path} has no .yaml, .yml or .json files`])
    const problems = paths.flatMap((each) => {
      const found = orRefusal(() => this.read(new YamlFile(each)))
      return found instanceof HoldfastError ? found.message : found
    })
    if (problems.length > 0) throw invalid(problems)
  }

  definitionOf(kind: PlannedEntry['kind'], id: string): Definition | undefined {
    return this.definitions.get(`${kind} ${id}`)
  }

  /** As `file:line`. */
  placeOf(kind: PlannedEntry['kind'], id: string, ...below: string[]): string | undefined {
    const found = this.definitionOf(kind, id)
    return found?.file.placeOf(found.document, [...found.path, ...below])
  }

  warnings(): string[] {
    const roles = new Set(Object.keys(this.policy.roles))
    return this.policy.rules.flatMap((rule) =>
      [...doubtsAbout(rule, roles)].map(
        ([field, doubt]) => `${this.placeOf('rule', rule.id, field)}: warning: rule ${rule.id} ${doubt}`,
      ),
    )
  }

  private read(file: YamlFile): string[] {
    this.files.push(file)
    return file.documents.flatMap((document) => this.add(file, document))
  }

  private add(file: YamlFile, document: Document.Parsed): string[] {
    const result = policyDocumentSchema.safeParse(tidy(file.valueOf(document)), { reportInput: true })
    if (!result.success)
      return mistakesOf(result.error).map(({ path, text }) => `${file.placeOf(document, path)}: ${text}`)
    const { roles, rules } = result.data
    Object.assign(this.policy.roles, roles)
    for (const rule of rules) this.policy.rules.push(rule)
    const define = (kind: PlannedEntry['kind'], id: string, path: Definition['path']) => {
      const earlier = this.placeOf(kind, id)
      if (earlier)
        return `${file.placeOf(document, path)}: ${kind} ${id} is already defined in ${earlier}. Rename or remove one.`
      this.definitions.set(`${kind} ${id}`, { file, document, path })
      return []
    }
    return [
      ...Object.keys(roles).flatMap((name) => define('role', name, ['roles', name])),
      ...rules.flatMap(({ id }, index) => define('rule', id, ['rules', index])),
    ]
  }
}

export const isPolicyFileName = (path: string): boolean => POLICY_FILE.test(path)

export function filesAt(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path]
  // A mounted ConfigMap holds each file a second time, in a hidden folder.
  const isHidden = (name: string) => name.split(sep).some((part) => part.startsWith('.'))
  return readdirSync(path, { recursive: true, encoding: 'utf8' })
    .filter((name) => isPolicyFileName(name) && !isHidden(name) && !name.endsWith('.schema.json'))
    .sort()
    .map((name) => join(path, name))
    .filter((file) => !statSync(file, { throwIfNoEntry: false })?.isDirectory())
}

/** Takes the liberties that can only mean one thing: the case of keys, empty sections, one rule without a list. */
function tidy(written: unknown): unknown {
  if (!isRecord(written)) return written
  const { $schema: _schema, version, roles, rules, ...rest } = respelled(written, KEYS)
  return {
    ...rest,
    version: version === '1' ? 1 : (version ?? 1),
    roles: isRecord(roles)
      ? Object.fromEntries(Object.entries(roles).map(([name, members]) => [name, members ?? []]))
      : (roles ?? {}),
    rules: [rules ?? []].flat().map(tidyRule),
  }
}

function tidyRule(written: unknown): unknown {
  if (!isRecord(written)) return written
  const rule = respelled(written, KEYS)
  const tidyMask = (part: unknown) => (isRecord(part) ? respelled(part, MASK_KEYS) : part)
  if (rule.mask) rule.mask = tidyMask(rule.mask)
  if (isRecord(rule.mask) && rule.mask.concat) rule.mask.concat = [rule.mask.concat].flat().map(tidyMask)
  // Any other empty field stays an error: an allow with empty `columns` must not come to mean all of them.
  for (const field of ['except', 'description']) if (rule[field] === null) delete rule[field]
  return rule
}

/** A key that is there in two spellings keeps the odd one, and so is refused as unknown. */
function respelled(record: Record<string, unknown>, known: readonly string[]): Record<string, unknown> {
  const result: Record<string, unknown> = Object.create(null)
  for (const [key, value] of Object.entries(record)) {
    const proper = known.includes(key) ? key : known.find((each) => each.toLowerCase() === key.toLowerCase())
    result[proper && !Object.hasOwn(record, proper) && !(proper in result) ? proper : key] = value
  }
  return result
}

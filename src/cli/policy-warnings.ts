// Prints the warnings and refusals of plan and apply, each at its place in the files.
import type { PolicyFiles } from '../config/policy-files.ts'
import { ApiError } from './client.ts'
import { printable } from './output.ts'

interface Warned {
  readonly kind: string
  readonly id: string
}

/** Whether a tag, role or attribute exists is left to the server, which also knows the API's and other sources'. */
export class WarningPrinter {
  count = 0
  private readonly doubts: ReturnType<PolicyFiles['doubts']>

  /** Starts with what the files alone show. */
  constructor(private readonly files: PolicyFiles) {
    this.doubts = files.doubts().filter(({ isAboutAbsence }) => !isAboutAbsence)
    for (const { line } of this.doubts) this.print(line)
  }

  printAnswer({ warnings = [], warned = [] }: { warnings?: string[]; warned?: Warned[] }): void {
    for (const [index, sentence] of warnings.entries()) this.printFromServer(warned[index], sentence)
  }

  /** The error to show for a refusal. Its rows' own messages are printed, or become its lines. */
  located(error: unknown): unknown {
    if (!(error instanceof ApiError)) return error
    const [summary = ''] = error.message.split('\n')
    const told = error.rows.filter(({ message }) => message)
    if (told.length === 0) {
      const places = error.rows.flatMap((row) => this.placeOf(row) ?? [])
      return places.length > 0 ? new Error(`${places.join(', ')}: ${error.message}`) : error
    }
    const failures = told.filter(({ kind }) => kind === 'test')
    for (const row of told) if (row.kind !== 'test') this.printFromServer(row, row.message ?? '')
    return new Error([...failures.map((row) => `${this.placeOf(row)}: ${row.message}`), summary].join('\n'))
  }

  private printFromServer(about: Warned | undefined, sentence: string): void {
    const isRepeat = this.doubts.some(
      ({ kind, id, value }) => value && kind === about?.kind && id === about.id && sentence.includes(value),
    )
    if (!isRepeat) this.print([about && this.placeOf(about), 'warning', sentence].filter(Boolean).join(': '))
  }

  /** A row of a rule has the rule's own kind, such as `mask`. */
  private placeOf({ kind, id }: Warned): string | undefined {
    return this.files.placeOf(kind === 'role' || kind === 'attributes' || kind === 'test' ? kind : 'rule', id)
  }

  private print(line: string): void {
    this.count++
    console.error(printable(line))
  }
}

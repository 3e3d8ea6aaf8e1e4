/** What a run did, and what went wrong in it. */
export class Tally {
  counts = {}
  hasFailed = false

  /** `shown` are in the report even if they never happen. */
  constructor(shown) {
    for (const what of shown) this.counts[what] = 0
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1
  }

  fail(what, detail) {
    this.count(what)
    this.hasFailed = true
    console.error(`${what}: ${detail}`)
  }

  print(more) {
    const rows = Object.entries(this.counts).sort(([a], [b]) => a.localeCompare(b))
    console.table({ ...Object.fromEntries(rows), ...more })
  }
}

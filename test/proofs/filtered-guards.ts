// The guards of filtered reads. See guard-list.ts.
const ACCESS = 'e2e/filtered-access'
const BAD_INPUT = 'e2e/filtered-bad-input'
const PLANS = 'e2e/filtered-plans'

export const FILTERED_GUARDS = {
  'same-restrictions': {
    file: 'filtered/admit.ts',
    edit: ['if (filtered.scope !== scope) throw changedMeanwhile()', ''],
    test: [ACCESS, 'once a mask is added'],
  },
  'decide-while-streaming': {
    file: 'filtered/route/serve.ts',
    edit: [/decide\(\)(\s+decided = now)/, '$1'],
    test: [ACCESS, 'a download that is under way is cut off'],
  },
  signature: {
    file: 'filtered/route/signature.ts',
    edit: ['!timingSafeEqual(Buffer.from(expected), Buffer.from(given))', 'false'],
    test: ['e2e/filtered-reads', 'the wrong secret'],
  },
  'key-has-restrictions': {
    file: 'filtered/admit.ts',
    edit: ['table.columns, projection)', 'table.columns, projection.columns)'],
    test: [ACCESS, 'a reader with another current_user'],
  },
  'key-has-deletes': {
    file: 'filtered/scanner.ts',
    edit: ['reading, task)', 'reading, task.path)'],
    test: [ACCESS, 'again only if it has new deletes'],
  },
  'prune-again': {
    file: 'filtered/plan/plans.ts',
    edit: ['if (mayMatch(matches, file.stats))', ''],
    test: [PLANS, 'is the same for a value of id that only a hidden row has'],
  },
  'no-pruning-under-masks': {
    file: 'filtered/plan/request.ts',
    edit: ['!masked.has(id)', 'true'],
    test: [PLANS, 'goes by the masked values of email'],
  },
  'own-files': {
    file: 'filtered/source/reach.ts',
    edit: ['holds(home, address) || holds(home, unhashed)', 'true'],
    test: [BAD_INPUT, "another table's data file"],
  },
  'no-links-out': {
    file: 'filtered/source/local-files.ts',
    edit: ["key.startsWith('../') || !reach.has({ ...address, key })", 'false'],
    test: [BAD_INPUT, 'a link to a file'],
  },
  'own-folder': {
    file: 'filtered/eligibility.ts',
    edit: ['isRival(table, other))', 'false)'],
    test: [BAD_INPUT, 'if another table lies inside it'],
  },
}

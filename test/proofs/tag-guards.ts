// The guards of tags, types, paths and expiry, in the form of guard-list.ts.
const MOVES = 'e2e/tag-moves'
const ACCESS = 'e2e/tag-access'
const COVER = 'unit/cover'
const DECIDE = 'unit/decide-fields'
const FIELDS = 'unit/plan-field-move'

export const TAG_GUARDS = {
  'tag-stays-after-rename': {
    file: 'tables/carry.ts',
    edit: ['keepTags(draft, table, moved)', ''],
    test: [MOVES, 'a PATCH follows its table, and stays on the old name'],
  },
  'tag-stays-after-column-rename': {
    file: 'tables/follow-columns.ts',
    edit: ['keepTags(draft, before, table)', ''],
    test: [MOVES, 'stays as a rule on the old name of its column'],
  },
  'tag-stays-after-drop': {
    file: 'tables/carry.ts',
    edit: ['table ? keepTags(draft, table) : []', '[]'],
    test: [MOVES, 'a PATCH stays on the name of a dropped table'],
  },
  'tag-stays-after-replace': {
    file: 'tables/carry.ts',
    edit: ['table ? keepTags', "table && change.kind === 'table:drop' ? keepTags"],
    test: ['e2e/tag-reconcile', 'a PATCH is on a table that replaced its own'],
  },
  'tag-change-fences': {
    file: 'cluster/draft.ts',
    edit: ['before && !TAG_FIELDS.every(isSame)', 'false'],
    test: [ACCESS, 'takes a version, and keeps its table from an engine'],
  },
  'tag-change-waits': {
    file: 'tables/label.ts',
    edit: ['if (patch.tags || patch.columnTags)', 'if (false)'],
    test: [ACCESS, 'waits while its table is being renamed'],
  },
  'tag-removal-cools-down': {
    file: 'tables/label.ts',
    edit: ['&& losesTag(table, labels)', '&& false'],
    test: [ACCESS, 'waits to take a tag off a name'],
  },
  'former-types': {
    file: 'policy/table/schema-history.ts',
    edit: ['  ...formerTypes,\n', ''],
    test: [DECIDE, 'match a column that once had one of them'],
  },
  'promoted-types': {
    file: 'policy/table/schema-history.ts',
    edit: ['PROMOTED_FROM[type] ?? type', 'type'],
    test: [DECIDE, 'may have been promoted'],
  },
  'new-fields-in-equality': {
    file: 'policy/rule.ts',
    edit: ['[...key, narrowing]', 'key'],
    test: [COVER, 'are not equal'],
  },
  'cover-selects-as-much': {
    file: 'policy/plan/cover.ts',
    edit: [' && selectsAsMuch(other, rule)', ''],
    test: [COVER, 'cover one way only'],
  },
  'cover-has-the-column-tags': {
    file: 'policy/plan/cover.ts',
    edit: ['includesAny(rule.columnTags, tag)', 'true'],
    test: [COVER, 'cover one way only'],
  },
  'expiry-in-merges': {
    file: 'policy/rule.ts',
    edit: ["rule.kind === 'allow' ? rule.expiresAt : undefined", 'undefined'],
    test: [COVER, 'an expiring allow does not swallow a lasting one'],
  },
  'path-bound-by-id': {
    file: 'policy/bind-fields.ts',
    edit: [
      /\.\.\.\(byId\.get\(field\.id\) \?\? \[\]\), (?=\.\.\.\(byPath|\.\.\.naming\(field\)\]\)\n\s+if)/g,
      '',
    ],
    test: [DECIDE, 'under any history, no snapshot shows'],
  },
  'path-is-carried': {
    file: 'policy/plan/column-move.ts',
    edit: ['...fields.renames.map(', '...fields.renames.slice(0, 0).map('],
    test: [FIELDS, 'no path in any snapshot shows a value that a rule hid'],
  },
  'shared-paths-refuse': {
    file: 'policy/plan/column-move.ts',
    edit: ['refuseSharedPaths(onFields, inside) ??', ''],
    test: [FIELDS, 'that would share a path'],
  },
}

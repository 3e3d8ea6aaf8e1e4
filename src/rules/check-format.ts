// A replica of an earlier release would accept a mask on a field and mask nothing, or never let an allow expire.
import type { Draft } from '../cluster/draft.ts'
import { FIRST_FORMAT } from '../cluster/formats.ts'
import { conflict } from '../errors.ts'
import { attributesIn } from '../policy/filter/tree.ts'
import { columnsReadBy } from '../policy/plan/rename-in-rule.ts'
import { parseRule, type StoredRule } from '../policy/rule.ts'
import type { PolicyEdit } from '../store/delta.ts'
import { shutOutBefore } from '../store/replicas.ts'
import type { Database } from '../store/store.ts'
import { listed } from '../wording.ts'

/** Refuses a write that some live replica would misread. */
export async function checkFormat(tx: Database, draft: Draft): Promise<void> {
  if (draft.format >= FIRST_FORMAT.newRules) return
  const edit = draft.toDelta()?.edits.find(isNew)
  const older = edit ? await shutOutBefore(tx, FIRST_FORMAT.newRules) : []
  if (!edit || older.length === 0) return
  const what = edit.kind === 'rule' ? `rule ${edit.key} uses` : `the attributes of ${edit.key} need`
  throw conflict(
    `Nothing was saved: ${what} tags, paths, attributes or expiry, which replica ${listed(older)} is too old to enforce. Finish the upgrade, and try again.`,
    { rows: older.map((id) => ({ id, kind: 'replica', scope: '', missing: 'upgrade' })) },
  )
}

function isNew(edit: PolicyEdit): boolean {
  if (edit.kind === 'attributes') return edit.after !== null
  return edit.kind === 'rule' && edit.after !== null && isNewRule(edit.after)
}

function isNewRule(stored: StoredRule): boolean {
  const { tag, columnTags, tableTags, expires, columns, filter, allow } = stored
  if (tag || columnTags || tableTags || expires) return true
  // Parsing takes time, and both a path and an attribute have a dot.
  if (allow || !(filter ?? columns?.join() ?? '').includes('.')) return false
  const rule = parseRule(stored)
  if (rule.kind !== 'filter') return !rule.isPlain
  return attributesIn(rule.filter).length > 0 || columnsReadBy(rule).some((name) => name.includes('.'))
}

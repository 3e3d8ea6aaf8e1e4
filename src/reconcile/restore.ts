import type { Context } from '../cluster/context.ts'
import type { Draft } from '../cluster/draft.ts'
import { conflict } from '../errors.ts'
import { Busy } from '../holds/busy.ts'
import { formatName, type Name } from '../policy/names.ts'
import { resolve } from '../policy/resolve.ts'
import { effectKey, isAllow, isCarried, parseRule, type Rule, rescoped } from '../policy/rule.ts'
import type { Table } from '../policy/table/tables.ts'
import { changeRule } from '../rules/edit.ts'
import { requireUntouched } from '../tables/bind.ts'
import {
  joinLabels,
  recallRecord,
  requireAt,
  requireRecord,
  retryWhileHeld,
  revived,
} from '../tables/records.ts'

/** Gives the table at `to` a tombstone's owner and tags and, with `grants`, its allows. Each keeps its id. */
export function restoreTable(
  context: Context,
  actor: string,
  id: string,
  to: Name,
  { grants = false } = {},
): Promise<Table> {
  const cause = { actor, trigger: 'restore' }
  return retryWhileHeld(context, async () => {
    await requireRecord(context, id)
    // This fetch is what makes the tombstone, if the table was replaced and nobody has loaded it since.
    const heir = await requireAt(context, to, cause)
    await recallRecord(context, id, cause)
    return context.ledger.write(cause, (draft) => {
      const dead = draft.snapshot.tables.get(id)
      // It has been archived or pruned since it was recalled.
      if (!dead) throw Busy.overtaken(to)
      if (!dead.tombstone) {
        const message = `${formatName(dead.name)} is ${dead.state}, and only a deleted table can be restored. If it was renamed, adopt it.`
        throw conflict(message)
      }
      requireUntouched(draft.snapshot, heir)
      const allows = grants ? allowsToRestore(draft, dead, heir) : []
      for (const rule of allows) changeRule(context, draft, rule.id, rule.stored)
      const rules = allows.map((rule) => rule.id)
      draft.record({
        kind: 'table:restore',
        sentence: `Restored the owner and tags of the deleted ${formatName(dead.name)} to ${formatName(heir.name)}${rules.length > 0 ? `, with rule ${rules.join(' and rule ')}` : ''}.`,
        table: heir.name,
        details: { tableId: heir.id, tombstone: id, rules },
      })
      return draft.putTable({ ...heir, ...joinLabels(dead, heir) })
    })
  })
}

function allowsToRestore(draft: Draft, dead: Table, heir: Table): Rule[] {
  const present = resolve(draft.snapshot, heir.name).written.filter(isCarried).map(effectKey)
  return (dead.tombstone?.rules ?? [])
    .map((stored) => parseRule(rescoped(stored, heir.name)))
    .filter((rule) => isAllow(rule) && !present.includes(effectKey(rule)))
    .map((rule) => revived(draft, rule))
}

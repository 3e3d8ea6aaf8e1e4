import { type Context, findUpstream } from '../cluster/context.ts'
import type { FindingDetail } from '../policy/finding.ts'
import { catalogOf, formatName } from '../policy/names.ts'
import type { Table } from '../policy/table/tables.ts'
import { type Unreconciled, unreconciled, whyUnreconciled } from '../policy/table/unreconciled.ts'
import { readReconciliations } from '../store/reconciliations.ts'

/** The catalogs whose last reconciliation stopped short, and the tables that wait for an admin. */
export async function unreconciledTables(context: Context, seesRules: boolean): Promise<FindingDetail[]> {
  const { db, replica, config } = context
  const stopped = (await readReconciliations(db)).flatMap(({ catalog, last }) => {
    if (!last || last.outcome === 'done' || !config.catalogs.some(({ name }) => name === catalog)) return []
    const check = "Check the catalog's url, warehouse and serviceAuth"
    const fix =
      last.outcome === 'fail_safe'
        ? `${check}. If the tables really are gone, run: holdfast tables reconcile ${catalog} --force`
        : `${check}, then run: holdfast tables reconcile ${catalog}`
    return [{ subject: catalog, sentence: last.sentence, fix, samples: [] }]
  })
  const all = unreconciled(replica.current())
  const isUnserved = (table: Table) => table.missingSince !== null && !findUpstream(context, table.name)
  const waiting = all
    .filter(({ table }) => !isUnserved(table))
    .map((each) => ({
      subject: formatName(each.table.name),
      sentence: whyUnreconciled(each.table, seesRules),
      fix: fixFor(each),
      samples: each.matches.map(({ table }) => formatName(table.name)),
    }))
  return [...stopped, ...removedCatalogs(all.map(({ table }) => table).filter(isUnserved)), ...waiting]
}

function removedCatalogs(tables: readonly Table[]): FindingDetail[] {
  return [...new Set(tables.map(({ name }) => catalogOf(name)))].map((catalog) => ({
    subject: catalog,
    sentence: `Catalog ${catalog} is not configured, so its tables and their allows are deleted after the grace period.`,
    fix: 'If that is a mistake, put it back under that name. Otherwise do nothing.',
    samples: tables.filter(({ name }) => catalogOf(name) === catalog).map(({ name }) => formatName(name)),
  }))
}

function fixFor({ table, matches: [match] }: Unreconciled): string {
  const otherwise =
    table.state === 'missing'
      ? 'If it was dropped, do nothing: it is deleted after the grace period.'
      : `To keep it with only the rules that cover it now, release table ${table.id}.`
  if (!match) return otherwise
  if (match.table === table) return `Mend those rules, then adopt table ${table.id} as itself. ${otherwise}`
  const adopt = `adopt table ${match.id} as ${formatName(match.name)}${match.by === 'uuid' ? '' : ', with force'}`
  return `If it is the same table as ${formatName(match.table.name)}, ${adopt}. ${otherwise}`
}

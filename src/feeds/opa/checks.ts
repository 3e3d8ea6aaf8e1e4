// Trino's operations on a catalog that Holdfast governs. The proxy sees only the engine's token, so whatever
// it asks of a direct client has to be asked of the user here.
import { isWithin, namespaceTarget, tableTarget } from '../../policy/names.ts'
import { planMove } from '../../policy/plan-move.ts'
import { deniesDrop, type Rule } from '../../policy/rule.ts'
import type { Action } from '../../policy/rule-spec.ts'
import { isLiteral } from '../../policy/scope.ts'
import { type Asker, allOf, type Verdict } from './asker.ts'
import { baseTableOf, mayRead } from './reads.ts'
import { type Place, present } from './request.ts'

type Check = (asker: Asker, place: Place, destination?: Place) => Verdict

const MAINTENANCE = [
  'optimize',
  'optimize_manifests',
  'expire_snapshots',
  'remove_orphan_files',
  'drop_extended_stats',
  'rollback_to_snapshot',
]
const IMPORTS = ['add_files', 'add_files_from_table']

const onNamespace =
  (action: Action): Check =>
  (asker, place) =>
    asker.may(action, namespaceTarget(asker.namespaceAt(place)))

const onCatalog =
  (action: Action): Check =>
  (asker, place) =>
    asker.may(action, namespaceTarget(asker.namespaceAt({ ...place, schema: undefined })))

/** Rules on a name with `$` would be mistaken for those of a metadata table, so nothing may change one. */
const onTable =
  (action: Action): Check =>
  (asker, place) => {
    const name = asker.tableAt(place)
    return onlyIf(!baseTableOf(name), asker.may(action, tableTarget(name)))
  }

const commit =
  (action: 'write' | 'alter'): Check =>
  (asker, place) =>
    allOf(onTable(action)(asker, place), asker.mayReadRaw(asker.tableAt(place)))

const read: Check = (asker, place) => mayRead(asker, asker.tableAt(place), place.columns)

const describe: Check = (asker, place) => {
  const name = asker.tableAt(place)
  return asker.may('describe', tableTarget(baseTableOf(name) ?? name))
}

const showDefinition: Check = (asker, place) => {
  const name = asker.tableAt(place)
  const table = asker.snapshot.tables.at(name)
  const columns = table?.columns.map((column) => column.name)
  return columns ? mayRead(asker, name, columns) : asker.mayReadRaw(name)
}

/** Trino asks the same for CREATE OR REPLACE as for CREATE. */
const create: Check = (asker, place) => {
  const creation = onTable('create')(asker, place)
  const existing = asker.snapshot.tables.at(asker.tableAt(place))
  if (!existing) return creation
  const actions = existing.kind === 'view' ? (['alter'] as const) : (['alter', 'write'] as const)
  return allOf(creation, ...actions.map((action) => commit(action)(asker, place)))
}

/** Otherwise someone who may only rename a table could read it, by moving it under an allow of their own. */
const rename: Check = (asker, place, destination) => {
  const target = present(destination, 'destination')
  const source = onTable('alter')(asker, place)
  if (target.catalog !== place.catalog) return onlyIf(false, source)
  const from = asker.tableAt(place)
  const widens = planMove(asker.snapshot.policy, from, asker.tableAt(target)).gained.length > 0
  return allOf(source, onTable('create')(asker, target), ...(widens ? [asker.mayReadRaw(from)] : []))
}

/** Trino asks the same with CASCADE as without, and then drops each table unasked. */
const dropSchema: Check = (asker, place) => {
  const namespace = asker.namespaceAt(place)
  const { policy, tables } = asker.snapshot
  const protects = (rule: Rule) => deniesDrop(rule) && asker.isReachedBy(rule) && !isLiteral(rule.scope)
  // It may cover tables that Holdfast has not seen yet.
  const pattern = policy.findBelow(namespace, protects)
  const verdict = asker.may('drop', namespaceTarget(namespace))
  if (pattern) return { ...verdict, allowed: false, rules: [pattern] }
  const contents = [...tables.all()].filter(
    ({ name, state }) => state !== 'deleted' && isWithin(name, namespace),
  )
  const refusal = contents
    .map(({ name }) => asker.may('drop', tableTarget(name)))
    .find(({ allowed }) => !allowed)
  return refusal ?? verdict
}

const tableProcedure: Check = (asker, place) => {
  const procedure = present(place.routine, 'procedure').toLowerCase()
  const write = commit('write')(asker, place)
  if (IMPORTS.includes(procedure)) return allOf(write, onTable('register')(asker, place))
  return onlyIf(MAINTENANCE.includes(procedure), write)
}

/** Trino does not say which table a procedure is for. The first two then check it themselves; no other does. */
const procedure: Check = (asker, place) => {
  const check = onCatalog(place.routine === 'register_table' ? 'register' : 'describe')
  const isKnown = place.routine === 'register_table' || place.routine === 'unregister_table'
  return onlyIf(place.schema === 'system' && isKnown, check(asker, place))
}

/** `table_changes` checks its table's columns but applies no mask or filter, and does not say which table. */
const tableFunction: Check = (asker, place) => {
  const catalog = asker.namespaceAt({ ...place, schema: undefined })
  const verdict = asker.may('describe', namespaceTarget(catalog))
  const hides = (rule: Rule) => (rule.kind === 'mask' || rule.kind === 'filter') && asker.isReachedBy(rule)
  const { policy } = asker.snapshot
  const blocker = policy.covering(namespaceTarget(catalog)).find(hides) ?? policy.findBelow(catalog, hides)
  if (blocker) return { ...verdict, allowed: false, rules: [blocker] }
  return onlyIf(place.schema === 'system' && place.routine === 'table_changes', verdict)
}

const never: Check = (asker, place) => onlyIf(false, onNamespace('alter')(asker, place))

const onlyIf = (condition: boolean, verdict: Verdict): Verdict =>
  condition ? verdict : { ...verdict, allowed: false, rules: [] }

const OPERATIONS: readonly (readonly [Check, ...string[]])[] = [
  [onCatalog('describe'), 'AccessCatalog', 'FilterCatalogs', 'ShowSchemas', 'SetCatalogSessionProperty'],
  [onCatalog('describe'), 'ShowFunctions'],
  [onNamespace('describe'), 'FilterSchemas', 'ShowCreateSchema', 'ShowTables'],
  [onNamespace('create'), 'CreateSchema'],
  [dropSchema, 'DropSchema'],
  [describe, 'FilterTables'],
  [read, 'SelectFromColumns', 'CreateViewWithSelectFromColumns', 'ShowColumns', 'FilterColumns'],
  [showDefinition, 'ShowCreateTable'],
  [create, 'CreateTable', 'CreateView', 'CreateMaterializedView'],
  [rename, 'RenameTable', 'RenameView', 'RenameMaterializedView'],
  [onTable('drop'), 'DropTable', 'DropView', 'DropMaterializedView'],
  [commit('write'), 'InsertIntoTable', 'DeleteFromTable', 'TruncateTable', 'UpdateTableColumns'],
  [commit('write'), 'RefreshMaterializedView'],
  [commit('alter'), 'AddColumn', 'AlterColumn', 'DropColumn', 'RenameColumn', 'SetColumnComment'],
  [
    commit('alter'),
    'SetTableProperties',
    'SetMaterializedViewProperties',
    'SetTableComment',
    'SetViewComment',
  ],
  [tableProcedure, 'ExecuteTableProcedure'],
  [procedure, 'ExecuteProcedure'],
  [tableFunction, 'ExecuteFunction', 'CreateViewWithExecuteFunction', 'FilterFunctions'],
  // A REST catalog has no such things.
  [never, 'RenameSchema', 'CreateFunction', 'DropFunction', 'ShowCreateFunction'],
]

export const CHECKS: ReadonlyMap<string, Check> = new Map(
  OPERATIONS.flatMap(([check, ...operations]) => operations.map((operation) => [operation, check] as const)),
)

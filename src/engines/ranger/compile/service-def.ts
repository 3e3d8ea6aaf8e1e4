import { createHash } from 'node:crypto'
import { accessTypesOf, type RangerDialect } from './dialect.ts'

/** The resources from the top down to a column. */
export const levelsOf = ({ catalog, schema }: RangerDialect): string[] =>
  [catalog ?? [], schema, 'table', 'column'].flat()

/** Every resource, with its parent or ''. */
export function parentsOf(dialect: RangerDialect): Map<string, string> {
  const levels = levelsOf(dialect)
  return new Map([
    ...levels.map((level, index) => [level, levels[index - 1] ?? ''] as const),
    ...Object.entries(dialect.otherResources),
  ])
}

/** A plugin takes its service definition from the document, so the feed decides how names are matched. */
export function serviceDef(name: string, dialect: RangerDialect) {
  const parents = parentsOf(dialect)
  const depthOf = (resource: string): number => (resource ? 1 + depthOf(parents.get(resource) ?? '') : 0)
  const define = (resource: string) => ({
    name: resource,
    level: 10 * depthOf(resource),
    parent: parents.get(resource),
    mandatory: true,
    isValidLeaf: true,
    excludesSupported: true,
    matcherOptions: {
      wildCard: 'true',
      ignoreCase: 'true',
      // Braces and backslashes in names stay text, and `${{…}}` is not run as script.
      replaceTokens: String(dialect.tokenResources?.includes(resource) ?? false),
      replaceReqExpressions: 'false',
    },
  })
  const select = [{ name: 'select' }]
  const levels = levelsOf(dialect).map(define)
  const definition = {
    name,
    resources: [...parents.keys()].map(define),
    accessTypes: accessTypesOf(dialect).map((access) => ({ name: access })),
    dataMaskDef: {
      accessTypes: select,
      resources: levels,
      maskTypes: [{ name: 'CUSTOM' }, { name: 'MASK_NONE' }],
    },
    rowFilterDef: { accessTypes: select, resources: levels.slice(0, -1) },
  }
  // Plugins cache a definition by its name and time, so the time must change whenever the rest does.
  const updateTime = createHash('sha256').update(JSON.stringify(definition)).digest().readUInt32BE()
  return { ...definition, updateTime }
}

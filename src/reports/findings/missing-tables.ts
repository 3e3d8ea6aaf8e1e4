import type { FindingDetail } from '../../policy/finding.ts'
import { formatName, keyOf } from '../../policy/names.ts'
import { isKeptLabel } from '../../policy/plan/labels.ts'
import { isRestriction, type Rule } from '../../policy/rule.ts'
import { dayOf, historyStartText, namedRules } from '../../wording.ts'
import { ruleTexts } from '../rule-text.ts'
import type { Survey } from './survey.ts'

const isCatalogGrant = (rule: Rule): boolean => rule.kind === 'allow' && rule.via === 'catalog'

export const permissionsOnMissingTables = (survey: Survey) =>
  onMissingTables(survey, (rule) => !isCatalogGrant(rule))
export const grantsOnMissingTables = (survey: Survey) => onMissingTables(survey, isCatalogGrant)

function onMissingTables(
  { absent, departures, historyStart }: Survey,
  counts: (rule: Rule) => boolean,
): FindingDetail[] {
  return absent.flatMap(({ name, rules: all }) => {
    const rules = all.filter(counts)
    if (rules.length === 0) return []
    const subject = formatName(name)
    const departure = departures.get(keyOf(name))
    const kept = rules.filter((rule) => departure?.kept.includes(rule))
    const labels = rules.filter((rule) => isKeptLabel(rule) && !kept.includes(rule))
    const stale = rules.filter((rule) => !kept.includes(rule) && !labels.includes(rule))

    const sentences = [`No table is named ${subject}, which is the scope of ${namedRules(rules)}.`]
    const fixes: string[] = []
    if (stale.length > 0) {
      fixes.push(`Correct the name in ${namedRules(stale)}, or delete what is no longer needed.`)
      fixes.push('If the table does exist, reconcile its catalog.')
    }
    if (historyStart && !departure && stale.some(isRestriction)) {
      sentences.push(historyStartText(historyStart))
      sentences.push('A rename before then may have kept a restriction there on purpose.')
    }
    if (departure && kept.length > 0) {
      sentences.push(
        `The rename to ${departure.to} on ${dayOf(departure.at)} kept ${namedRules(kept)} there on purpose, to guard any new table under the old name.`,
      )
      fixes.push(`Keep ${namedRules(kept)} unless the old name will never hold such data again.`)
    }
    if (labels.length > 0) {
      sentences.push(
        `The labels of a table that had the name stayed as ${namedRules(labels)}, to guard any new one.`,
      )
      fixes.push(`Keep ${namedRules(labels)} unless the name will never hold such data again.`)
    }
    return {
      subject,
      sentence: sentences.join(' '),
      fix: fixes.join(' '),
      samples: ruleTexts(rules),
      isExpected: stale.length === 0,
    }
  })
}

import { LRUCache } from 'lru-cache'
import type { StoredRule } from '../policy/rule.ts'
import type { Column } from '../policy/table/columns.ts'
import type { Table } from '../policy/table/tables.ts'

const REMEMBERED = 20_000
const NONE: readonly never[] = []
const NO_TAGS = {}

/** Every replica keeps every rule and record, and they repeat a great deal. They are immutable, so they can share. */
export class Compactor {
  private readonly texts = new LRUCache<string, string>({ max: REMEMBERED })
  private readonly lists = new LRUCache<string, string[]>({ max: REMEMBERED })
  private readonly columns = new LRUCache<string, Column>({ max: REMEMBERED })

  rule(rule: StoredRule): StoredRule {
    const compact = { ...rule }
    for (const key of ['allow', 'deny', 'columns', 'to', 'except'] as const) {
      const list = rule[key]
      if (list) Object.assign(compact, { [key]: shared(this.lists, JSON.stringify(list), list) })
    }
    return compact
  }

  table(table: Table): Table {
    return {
      ...table,
      kind: this.text(table.kind),
      name: table.name.map((level, index) => (index < table.name.length - 1 ? this.text(level) : level)),
      state: this.text(table.state),
      columns: table.columns.map((column) => this.column(column)),
      formerColumns: orNone(table.formerColumns),
      otherLocations: orNone(table.otherLocations),
      predecessors: orNone(table.predecessors),
      tags: orNone(table.tags),
      columnTags: Object.keys(table.columnTags).length === 0 ? NO_TAGS : table.columnTags,
    }
  }

  private column(column: Column): Column {
    const { id, name, required, type } = column
    if (typeof type !== 'string') return column
    const key = `${id} ${required} ${type} ${name}`
    return shared(this.columns, key, { id, name, required, type: this.text(type) })
  }

  private text<Text extends string>(text: Text): Text {
    return shared(this.texts, text, text) as Text
  }
}

function shared<Value extends {}>(recent: LRUCache<string, Value>, key: string, value: Value): Value {
  const known = recent.get(key)
  if (known === undefined) recent.set(key, value)
  return known ?? value
}

const orNone = <Item>(items: readonly Item[] = NONE): readonly Item[] => (items.length === 0 ? NONE : items)

# `labels` is the body of a PATCH of the table.
about: masks and denies select columns by tag and type, in a table that is created afterwards too
tables: [orders]
rules:
  - { allow: select, namespace: lake.NS, to: everyone }
  - { tag: pii.contact, namespace: lake.NS, columns: ["*mail", "a*"], types: string }
  - { tag: money, table: lake.NS.orders, columns: amount }
  - { mask: hash, namespace: lake.NS, columnTags: "pii.*", to: [user:eve, user:carl] }
  - { deny: select, namespace: lake.NS, columnTags: money, to: group:contractors }
steps:
  - create: later
expect:
  orders: { ada: raw, eve: { masked: [email] }, carl: { masked: [email], withheld: [amount] } }
  later: { ada: raw, eve: { masked: [email] }, carl: { masked: [email] } }
---
about: restrictions on tagged tables leave the others alone
tables: [hidden, closed, regional, plain]
rules:
  - { allow: select, namespace: lake.NS, to: everyone }
  - { tag: unlisted, table: lake.NS.hid* }
  - { tag: regional, table: lake.NS.regional }
  - { deny: describe, namespace: lake.NS, tableTags: unlisted, to: user:eve }
  - { deny: select, namespace: lake.NS, tableTags: secret, to: user:eve }
  - { filter: "region = 'eu'", namespace: lake.NS, tableTags: regional, to: user:eve }
steps:
  - { table: closed, labels: { tags: [secret] } }
expect:
  hidden: { eve: hidden, ada: raw }
  closed: { eve: listed, ada: raw }
  regional: { eve: { filters: 1 }, ada: raw }
  plain: { eve: raw }
---
about: a tag that was set on a column follows it and its table, and stays on the old names
tables: [orders]
rules:
  - { allow: select, namespace: lake.NS, to: everyone }
  - { mask: hash, namespace: lake.NS, columnTags: pii, to: user:eve }
steps:
  - { table: orders, labels: { columnTags: { email: [pii] } } }
  - rename: [orders, sales]
  - { table: sales, renameColumns: { email: contact } }
  - create: orders
expect:
  sales: { eve: { masked: [contact] }, ada: raw }
  orders: { eve: { masked: [email] }, ada: raw }
formerNames:
  sales: { eve: { email: masked }, ada: { email: raw } }
---
about: an allow counts until it expires, and follows its table meanwhile
tables: [orders]
rules:
  - { allow: select, table: lake.NS.orders, to: user:ada, expires: "2999-01-01T00:00:00Z" }
  - { allow: select, table: lake.NS.orders, to: user:eve, expires: "2001-01-01T00:00:00+01:00" }
steps:
  - rename: [orders, sales]
expect:
  sales: { ada: raw, eve: hidden }
---
about: a filter on an attribute applies to those with values and to those without
tables: [orders]
attributes:
  group:contractors: { NS_regions: [eu] }
rules:
  - { allow: select, table: lake.NS.orders, to: everyone }
  - { filter: region IN user.NS_regions, table: lake.NS.orders, to: [user:carl, user:eve] }
steps:
  - { table: orders, renameColumns: { region: zone } }
expect:
  orders: { carl: { filters: 1 }, eve: { filters: 1 }, ada: raw }

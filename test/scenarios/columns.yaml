# `before` is done ahead of the rules. `formerNames` is what a query of an old snapshot gets under each name.
about: a reused column name is withheld from whoever may not read the column that had it
tables: [orders]
before:
  - { table: orders, renameColumns: { region: secret } }
  - { table: orders, addColumn: region }
rules:
  - { allow: select, table: lake.NS.orders, columns: [id, region], to: [user:eve, user:carl, user:ada] }
  - { allow: select, namespace: lake.NS, columns: "sec*", to: group:contractors }
  - { allow: select, table: lake.NS.orders, to: user:ada }
expect:
  orders:
    eve: { withheld: [email, secret, amount, region] }
    carl: { withheld: [email, amount] }
    ada: raw
---
about: a pattern allow does not show a hidden column under its former name
tables: [orders]
before:
  - { table: orders, renameColumns: { region: secret } }
rules:
  - { allow: select, namespace: lake.NS, columns: [id, "reg*"], to: user:eve }
  - { allow: select, namespace: lake.NS, to: user:ada }
expect:
  orders: { eve: { withheld: [email, secret, amount] }, ada: raw }
formerNames:
  orders: { eve: { region: withheld }, ada: { region: raw } }
---
about: a mask and a deny hold under the names that their columns had, and under one that is used again
tables: [orders]
before:
  - { table: orders, renameColumns: { email: contact, region: zone, amount: total } }
  - { table: orders, addColumn: region }
rules:
  - { allow: select, table: lake.NS.orders, to: everyone }
  - { mask: hash, table: lake.NS.orders, columns: [contact, zone], to: user:eve }
  - { deny: select, namespace: lake.NS, columns: total, to: user:carl }
expect:
  orders: { eve: { masked: [contact, zone, region] }, carl: { withheld: [total] }, ada: raw }
formerNames:
  orders: { eve: { email: masked, amount: raw }, carl: { email: raw, amount: withheld } }
---
about: rules follow a renamed column
tables: [orders]
rules:
  - { allow: select, table: lake.NS.orders, columns: [id, email], to: user:eve }
  - { mask: hash, table: lake.NS.orders, columns: email, to: user:eve }
steps:
  - { table: orders, renameColumns: { email: contact } }
expect:
  orders: { eve: { masked: [contact], withheld: [region, amount] } }
---
about: Ranger denies a table whose masked column once had an empty name, and serves the others
tables: [orders, odd]
before:
  - { table: odd, renameColumns: { email: "" } }
  - { table: odd, renameColumns: { "": email, id: null } }
rules:
  - { allow: select, namespace: lake.NS, to: [user:ada, user:eve] }
  - { mask: hash, namespace: lake.NS, columns: email, to: user:eve }
deniedInRanger: [odd]
expect:
  orders: { ada: raw, eve: { masked: [email] } }
  odd: { ada: raw, eve: { masked: [email] } }
---
about: Ranger denies a table with a masked column whose name is empty, and serves the others
tables: [orders, odd]
before:
  - { table: odd, renameColumns: { email: "", id: null, amount: null } }
rules:
  - { allow: select, namespace: lake.NS, to: [user:ada, user:eve] }
  - { mask: nullify, table: lake.NS.odd, columns: "*", to: user:eve }
deniedInRanger: [odd]
expect:
  orders: { eve: raw }
  odd: { ada: raw, eve: { masked: ["", region] } }

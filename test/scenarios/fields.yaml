# With `nested`, tables have the columns of NESTED in support/schema.ts. `renameFields` gives new names by field id.
about: a mask on a field masks its column, a deny withholds it, and a pattern without a dot reaches neither
nested: true
tables: [orders]
rules:
  - { allow: select, namespace: lake.NS, to: everyone }
  - { mask: hash, namespace: lake.NS, columns: [customer.address.street, items.sku], to: user:eve }
  - { deny: select, namespace: lake.NS, columns: phones.value.number, to: user:carl }
  - { mask: hash, namespace: lake.NS, columns: "*street", to: user:ada }
expect:
  orders: { eve: { masked: [customer, items] }, carl: { withheld: [phones] }, ada: raw }
---
about: rules and tags follow a field and its parents, and hold under the column's former name
nested: true
tables: [orders]
rules:
  - { allow: select, namespace: lake.NS, to: everyone }
  - { mask: hash, namespace: lake.NS, columnTags: pii, to: user:eve }
  - { deny: select, table: lake.NS.orders, columns: customer.name, to: user:carl }
  - { filter: "customer.address.country = 'de'", table: lake.NS.orders, to: user:ada }
steps:
  - { table: orders, labels: { columnTags: { customer.address.street: [pii] } } }
  - { table: orders, renameFields: { 2: client, 5: alias, 6: home, 7: road } }
expect:
  orders: { eve: { masked: [client] }, carl: { withheld: [client] }, ada: { filters: 1 } }
formerNames:
  orders: { eve: { customer: masked }, carl: { customer: withheld } }

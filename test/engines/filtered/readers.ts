// Readers, each named for what restricts them, and the tables that they read.

const masks = (byColumn) => Object.entries(byColumn).map(([columns, mask]) => ({ mask, columns }))
const filters = (...texts) => texts.map((filter) => ({ filter }))

const OF_ORDERS = {
  hashes: [{ mask: 'hash', columns: ['id', 'region', 'email', 'qty', 'tiny', 'big', 'photo', 'note'] }],
  text_masks: masks({
    email: 'redact',
    name: 'first4',
    card: 'last4',
    owner: { substring: [2, 3] },
    region: { substring: [-3, 2] },
    born: 'year',
    seen: 'month',
    wall: 'year',
    score: 'nullify',
    address: 'nullify',
    items: 'nullify',
    extras: 'nullify',
  }),
  built_values: masks({
    email: { concat: [{ column: 'name' }, "'s ", { column: 'region' }] },
    card: { concat: [{ column: 'card' }, 'x', { column: 'owner' }], separator: '😀' },
    note: { column: 'name' },
    qty: { column: 'big' },
    born: 'month',
    seen: 'year',
    wall: 'month',
  }),
  constants: Object.entries({
    email: "it's {x} 😀",
    tiny: -1,
    big: '9007199254740993',
    weight: 0.1,
    score: 2.5,
    price: 3,
    paid: false,
    born: '1969-01-02',
    seen: '1969-12-31T23:00:00+02:00',
    wall: '2000-01-01T00:00:00.000001',
  }).map(([columns, constant]) => ({ mask: { constant }, columns })),
  field_masks: masks({
    'address.street': 'redact',
    'address.city': 'hash',
    'address.zip': { constant: 'none' },
    'address.geo.lat': 'nullify',
    'items.code': 'last4',
    'items.units': 'hash',
    'tags.element': 'redact',
    'extras.value': 'hash',
  }),
  denied_columns: [{ deny: 'select', columns: ['region', 'email', 'seen', 'address.geo.lat', 'extras'] }],
  equal: filters("region = 'é/😀 x' OR paid = true AND price <> 1.25"),
  ordered: filters("qty > 7 AND born <= '1970-01-01' OR big >= 9007199254740993 AND exact < 3.5"),
  // By UTF-16 code units, an emoji would come before this letter.
  ordered_text: filters("email > 'ｚ' OR name < 'A'"),
  floats: filters('score > 1 OR weight = 0.1 OR ratio <= 0'),
  not_floats: filters('NOT (score < 1) AND weight <> 1.5'),
  lists: filters("region IN ('eu', 'us') AND tiny NOT IN (0, 5)"),
  ranges: filters(
    "seen BETWEEN '1931-03-15 00:00:00Z' AND '1970-01-01 00:59:59.999999+01:00'",
    "wall NOT BETWEEN '1969-01-01 00:00:00' AND '1970-01-01 00:00:00'",
  ),
  patterns: filters("email LIKE '%100\\%\\_\\\\' OR name LIKE '_😀%' OR card NOT LIKE '%_%'"),
  nulls: filters('note IS NULL AND region IS NOT NULL AND level IS NULL'),
  field_filter: filters("address.city = 'Leeds' AND address.geo.lat > 1 OR address.geo.lon = 7"),
  own_rows: filters('owner = current_user'),
  own_regions: filters('region IN user.regions'),
  no_regions: filters('region IN user.regions'),
}

/** The filter reads the raw values of a masked column. */
const MIXED = [
  ...filters("id < 12 OR email LIKE '%1%'"),
  { mask: 'hash', columns: 'email' },
  { deny: 'select', columns: 'region' },
]
const REDACTED = masks({ email: 'redact' })

// Spark opens no table that shows a column of type time.
const WITHOUT_TIME = { deny: 'select', columns: 'opens' }

const OF_DEVICES = {
  mixed: [...MIXED, WITHOUT_TIME],
  rare_filters: [...filters("device = 'f79c3e09-677c-4bbd-a479-3f349cb785e7'", 'fee < 5'), WITHOUT_TIME],
  rare_masks: [
    ...masks({
      device: { constant: '80000000-0000-0000-0000-000000000002' },
      digest: 'nullify',
      plan: 'first4',
      since: 'month',
    }),
    WITHOUT_TIME,
  ],
  time_filter: filters("opens > '12:00:00'"),
  time_mask: masks({ opens: { constant: '01:02:03' } }),
}

const COMMON = { mixed: MIXED, redacted: REDACTED }

/** By table, each reader's rules. */
export const RULES = {
  orders_v1: COMMON,
  orders_v2: { ...COMMON, ...OF_ORDERS },
  orders_v3: { ...COMMON, field_masks: OF_ORDERS.field_masks },
  imported: { ...COMMON, own_regions: OF_ORDERS.own_regions },
  devices_v2: OF_DEVICES,
  devices_v3: OF_DEVICES,
}

export const ATTRIBUTES = { 'user:own_regions': { regions: ['eu', 'é/😀 x', 'a b'] } }

export const READS = Object.entries(RULES).flatMap(([table, byUser]) =>
  Object.keys(byUser).map((user) => ({ user, table })),
)

export const READERS = [...new Set(READS.map(({ user }) => user))]

export const ORDERS = { user: 'redacted', table: 'orders_v2' }
export const LATEST_ROWS = { ...ORDERS, where: 'id >= 54 AND qty > 7' }

/** Masked, promoted, added and plain columns, whose bounds a client may take from the manifests. */
const SUMMED_UP = ['id', 'email', 'qty', 'level', 'price', 'born']

/** What Trino and every client are asked. */
export const QUESTIONS = {
  whole: READS,
  selective: [
    LATEST_ROWS,
    // The first is on a masked column, whose raw bounds must not prune.
    ...[
      "email = 'xxx'",
      "region = 'eu'",
      'note IS NULL AND big < 0',
      'big = 9007199254740993 AND paid = true',
      "born < DATE '1970-01-01' AND price >= 1.25",
      "region IN ('us', 'é/😀 x') AND NOT (tiny = 0)",
      "name LIKE 'é%' OR address.city = 'York'",
    ].map((where) => ({ ...ORDERS, where })),
  ],
  summaries: [
    ...['redacted', 'mixed', 'hashes', 'no_regions'].map((user) => ({ ...ORDERS, user, columns: SUMMED_UP })),
    { ...ORDERS, where: 'qty > 7', columns: ['id'] },
  ],
  past: ['orders_v1', 'orders_v3'].map((table) => ({ user: 'mixed', table, snapshot: 'beforeDeletes' })),
}

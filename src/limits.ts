const MEBIBYTE = 1024 * 1024

/** Input past any of these is refused before it is worked on. docs/proxy.md states them. */
export const LIMITS = {
  bodyBytes: 64 * MEBIBYTE,
  // For routes that take names, and no schema, filter or policy.
  shortBodyBytes: 4 * MEBIBYTE,
  // Room for a token of 64 KiB in the headers, and for the two of a token exchange in a form.
  headerBytes: 96 * 1024,
  formBytes: 160 * 1024,
  upstreamBodyBytes: 512 * MEBIBYTE,

  jsonDepth: 256,
  jsonValues: 1_000_000,
  /** In one array. */
  jsonItems: 200_000,
  /** Different keys in one body. Each costs the parser many times what a value does. */
  jsonKeys: 100_000,
  jsonEscapedKeys: 20_000,
  // V8 hashes a string of over 16,383 characters by its length alone, so a set of them takes quadratic time.
  jsonKeyBytes: 4096,

  nameLength: 255,
  namespaceDepth: 16,
  filterLength: 65_536,
  filterDepth: 32,
  groups: 20_000,
  /** Characters in one value of an attribute. */
  attributeLength: 1024,

  // For all the tables of one request together.
  transactionTables: 200,
  updates: 100_000,
  requirements: 10_000,
  locations: 200,
  /** Characters in those locations. Every step of one becomes an entry in an index. */
  locationText: 64 * 1024,
  files: 20_000,
  /** In those that lie outside their table's folders. The archive is asked about every step. */
  outsideSteps: 25_000,
  schemas: 1000,
  columns: 50_000,
  /** Characters in those paths and column names. */
  commitText: 4 * MEBIBYTE,
  nestedFields: 100_000,
  /** Characters in their paths, each of which repeats the names of its parents. */
  fieldPathText: 16 * MEBIBYTE,
  columnsWithOneName: 10,

  // S3's own limit.
  keysToDelete: 1000,
  headersToSign: 200,
  hostLabels: 20,

  /** In an OPA batch that is not a filter. Trino batches nothing else but column masks. */
  batchedChecks: 100,
  /** Characters in a table's name, times the columns that a batch asks about. */
  batchText: 16 * MEBIBYTE,
  events: 1000,
  encodedEventBytes: 4 * MEBIBYTE,

  policyRules: 150_000,
  policyValues: 2_500_000,
  /** Characters in all the filters of a policy. */
  policyFilterText: 4 * MEBIBYTE,
  /** Levels, columns, tags and wildcards in all its rules. Each is kept parsed. */
  policyNameParts: 750_000,
  /** Different namespaces above its scopes, at any depth. Each is a branch of an index. */
  policyNamespaces: 100_000,
  /** Subjects, names and values in all its attributes. */
  policyAttributes: 150_000,
  /** They run while apply has the store's lock. */
  policyTests: 2000,
  /** Groups and columns in all its tests. */
  policyTestNames: 50_000,
} as const

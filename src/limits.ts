/** Input past any of these is refused before it is worked on. docs/proxy.md states them. */
export const LIMITS = {
  bodyBytes: 64 * 1024 * 1024,
  // Room for a token of 64 KiB in the headers, and for the two of a token exchange in a form.
  headerBytes: 96 * 1024,
  formBytes: 160 * 1024,
  upstreamBodyBytes: 512 * 1024 * 1024,
  jsonDepth: 256,
  nameLength: 255,
  namespaceDepth: 16,
  filterLength: 65_536,
  filterDepth: 32,
} as const

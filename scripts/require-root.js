if (process.getuid?.() !== 0) {
  console.error(
    'These tests read files as other users, which needs root. Run them as root, or run `npm test`.',
  )
  process.exit(1)
}

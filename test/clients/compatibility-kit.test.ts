import { test } from 'vitest'
import { ICEBERG_VERSION, startReferenceCatalog } from '../../peers/reference-catalog.ts'
import { expectKitToPassThroughHoldfast } from '../support/compatibility-kit.ts'

test(
  "Iceberg's compatibility kit passes through Holdfast whatever it passes directly",
  { timeout: 900_000 },
  () =>
    expectKitToPassThroughHoldfast({
      title: 'the reference catalog',
      start: startReferenceCatalog,
      kit: { release: ICEBERG_VERSION },
      passesDirectly: 140,
    }),
)

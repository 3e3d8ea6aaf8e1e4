import type { RangerEngine } from '../../../config/engines.ts'
import type { RangerDialect } from '../compile/dialect.ts'
import { spark } from './spark.ts'
import { starrocks } from './starrocks.ts'
import { trino } from './trino.ts'

export const DIALECTS: Readonly<Record<RangerEngine['dialect'], RangerDialect>> = { trino, spark, starrocks }

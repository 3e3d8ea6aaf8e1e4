// What each kind of Ranger service calls its levels and its accesses.
import type { ServiceType } from '../config/mirrors.ts'
import { HoldfastError } from '../errors.ts'
import type { Action } from '../policy/rule-spec.ts'
import { type RangerPolicy, type RangerResources, resourcesOf } from './ranger-policy.ts'

export interface Service {
  readonly type: ServiceType
  readonly schemaKey: string
  /** The keys of a resource that is about tables. A policy with any other key is about something else. */
  readonly keys: readonly string[]
  /** An action is allowed if all of its accesses are, and denied if any one is. */
  readonly accesses: Readonly<Partial<Record<Action, readonly string[]>>>
}

const DDL = { alter: ['alter'], create: ['create'], drop: ['drop'] }

const VIEW_KEYS = ['view', 'materialized_view']
export const viewKeyOf = (resources: RangerResources) => VIEW_KEYS.find((key) => key in resources)

const SERVICES: Record<ServiceType, Omit<Service, 'type'>> = {
  trino: {
    schemaKey: 'schema',
    keys: ['catalog', 'schema', 'table', 'column'],
    accesses: { describe: ['show'], select: ['select'], write: ['insert', 'delete'], ...DDL },
  },
  starrocks: {
    schemaKey: 'database',
    keys: ['catalog', 'database', 'table', 'column', ...VIEW_KEYS],
    accesses: { select: ['select'], write: ['insert', 'update', 'delete'], ...DDL, create: ['create table'] },
  },
  hive: {
    schemaKey: 'database',
    keys: ['database', 'table', 'column'],
    accesses: { select: ['select'], write: ['update'], ...DDL },
  },
  hdfs: { schemaKey: '', keys: ['path'], accesses: { select: ['read'], write: ['write'] } },
}

const TABLE_KEYS = new Set(Object.values(SERVICES).flatMap(({ keys }) => keys))

/** The configured type, or the one whose levels the policies use. A wrong one would silently skip them all. */
export function serviceFor(policies: readonly RangerPolicy[], configured: ServiceType | undefined): Service {
  const keys = policies.flatMap(resourcesOf).flatMap(Object.keys)
  const used = new Set(keys.filter((key) => TABLE_KEYS.has(key)))
  const candidates = configured ? [configured] : (['trino', 'hive', 'starrocks', 'hdfs'] as const)
  const type = candidates.find((each) => [...used].every((key) => SERVICES[each].keys.includes(key)))
  if (type) return { type, ...SERVICES[type] }
  throw new HoldfastError(
    'invalid_config',
    `its policies name the resources ${[...used].join(', ')}, which no ${candidates.join(' or ')} service has together`,
  )
}

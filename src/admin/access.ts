import type { Caller } from '../auth/authenticate.ts'
import type { Context } from '../cluster/context.ts'
import type { Config } from '../config/config.ts'
import { forbidden } from '../errors.ts'

export type Permission = keyof Config['access']

export const READERS: readonly Permission[] = ['policyRead', 'catalogRead']

export function mayUse({ config, replica }: Context, caller: Caller, permission: Permission): boolean {
  const subjects = replica.current().policy.subjectsOf(caller.principal)
  return [...config.access.admin, ...config.access[permission]].some((subject) => subjects.has(subject))
}

export function requireAccess(context: Context, caller: Caller, openTo: readonly Permission[]): void {
  const permissions = ['admin', ...openTo] as const
  if (permissions.some((permission) => mayUse(context, caller, permission))) return
  const lists = permissions.map((name) => `access.${name}`).join(' or ')
  throw forbidden(`${caller.actor} is not in ${lists}.`)
}

/** Sorts the kinds of a report into those that the caller may see, and those they must be told were left out. */
export function splitByAccess<Kind>(
  context: Context,
  caller: Caller,
  kinds: readonly Kind[],
  openTo: (kind: Kind) => readonly Permission[],
): { shown: Kind[]; notChecked: Kind[] } {
  const shown = kinds.filter((kind) => openTo(kind).some((permission) => mayUse(context, caller, permission)))
  return { shown, notChecked: kinds.filter((kind) => !shown.includes(kind)) }
}

import type { Config } from '../../config/config.ts'

export const isBuiltIn = ({ auth }: Config, subject: string): boolean =>
  auth.clients.some(({ id }) => subject === `user:${id}`)

import { type DestinationStream, type Logger, type LoggerOptions, pino } from 'pino'
import { isBug } from './errors.ts'

export type Log = Logger

export function createLog(level: string, destination: DestinationStream = process.stdout): Log {
  const options: LoggerOptions = {
    level,
    base: null,
    timestamp: isoTime(),
    formatters: { level: (label: string) => ({ level: label }) },
    serializers: { err: serializeError },
    hooks: {
      // Background work warns of whatever stopped it. A bug must stand out from the outages.
      logMethod(line, write, level) {
        const [fields] = line
        const isWarning = level === this.levels.values.warn
        const hasBug = isWarning && fields instanceof Object && 'err' in fields && isBug(fields.err)
        return (hasBug ? this.error : write).apply(this, line)
      },
    },
  }
  return pino(options, destination)
}

/** Formatting a date is a fifth of the cost of a line, and a busy replica writes several each millisecond. */
function isoTime(): () => string {
  let last = { at: 0, text: '' }
  return () => {
    const at = Date.now()
    if (at !== last.at) last = { at, text: `,"time":"${new Date(at).toISOString()}"` }
    return last.text
  }
}

/** A failed query's error quotes its parameters, and drivers attach connection details. Neither is logged. */
function serializeError(error: unknown): unknown {
  if (!(error instanceof Error)) return String(error)
  if ('params' in error) return serializeError(error.cause)
  const { type, stack, code } = pino.stdSerializers.errWithCause(error)
  return { type, message: error.message, code, stack, cause: error.cause && serializeError(error.cause) }
}

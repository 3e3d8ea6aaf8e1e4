import { setTimeout as sleep } from 'node:timers/promises'

export interface Deadline {
  /** A time on the `performance.now()` clock. */
  readonly at: number
  /** Any of these ends the wait early. */
  readonly signals: readonly AbortSignal[]
}

export const deadlineIn = (milliseconds: number, ...signals: (AbortSignal | undefined)[]): Deadline => ({
  at: performance.now() + milliseconds,
  signals: signals.filter((signal) => signal !== undefined),
})

export const isAbandoned = ({ signals }: Deadline): boolean => signals.some((signal) => signal.aborted)

export const timeLeft = (limit: Deadline): number =>
  isAbandoned(limit) ? 0 : Math.max(0, limit.at - performance.now())

/** Asks until the answer is yes: often at first, since most waits are short. False if the deadline passed. */
export async function pollUntil(check: () => Promise<boolean>, limit: Deadline): Promise<boolean> {
  const start = performance.now()
  while (!(await check())) {
    if (timeLeft(limit) === 0) return false
    await sleep(Math.min(2 + (performance.now() - start) / 8, 100, timeLeft(limit)))
  }
  return true
}

/** Waits for `work`, but not past the deadline. The work goes on, and a later failure of it is dropped. */
export async function awaitUntil(work: Promise<void>, limit: Deadline): Promise<void> {
  const ended = new AbortController()
  const end = () => ended.abort()
  for (const signal of limit.signals) signal.addEventListener('abort', end, { signal: ended.signal })
  const passed = sleep(timeLeft(limit), undefined, { signal: ended.signal }).catch(() => {})
  await Promise.race([work, passed]).finally(end)
}

/** Runs `task` now and again `intervalMs` after each run ends. The result stops it and waits for it. */
export function repeat(intervalMs: number, task: () => Promise<void>, onError: (error: unknown) => void) {
  const stopped = new AbortController()
  const loop = (async () => {
    while (!stopped.signal.aborted) {
      await task().catch(onError)
      await sleep(intervalMs, undefined, { signal: stopped.signal }).catch(() => {})
    }
  })()
  return (): Promise<void> => {
    stopped.abort()
    return loop
  }
}

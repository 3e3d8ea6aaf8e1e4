// An answer stays in memory until its client has read it, unless that starves another caller.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { MemoryPool } from '../memory-pool.ts'
import type { AnswerBudget, AnswerMemory } from '../upstream/answer-budget.ts'

// Of the time for which a load may queue. One of unknown size can have to queue more than once in that time.
const GRACE_PART = 1 / 4
const CHECK_MS = 100

interface Unread {
  readonly owner: string
  readonly bytes: number
  readonly socket: Socket
  /** Age counts and not progress, which a client could keep up with a trickle. */
  readonly since: number
  release(): void
}

export class SlowReaders {
  private readonly unread = new Set<Unread>()
  private readonly writesOn = new WeakMap<Socket, number>()
  private checking: NodeJS.Timeout | undefined

  constructor(private readonly budget: AnswerBudget) {}

  /** A client that loses a commit's answer may delete the files of one that has landed, so its connection is spared. */
  noteRequest({ method, socket }: IncomingMessage, response: ServerResponse): void {
    if (method === 'GET') return
    const count = (change: number) => this.writesOn.set(socket, (this.writesOn.get(socket) ?? 0) + change)
    count(1)
    response.once('close', () => count(-1))
  }

  releaseWhenRead(answers: AnswerMemory, response: ServerResponse, hangUp: AbortSignal): void {
    const { owner, heldBytes: bytes } = answers
    if (bytes === 0 || hangUp.aborted) {
      answers.release()
      return
    }
    const release = () => {
      this.unread.delete(answer)
      hangUp.removeEventListener('abort', release)
      answers.release()
    }
    const answer = { owner, bytes, socket: response.req.socket, since: performance.now(), release }
    this.unread.add(answer)
    this.checking ??= setTimeout(() => this.check(), CHECK_MS).unref()
    response.once('close', release)
    // A pipelined response never closes if its connection does first.
    hangUp.addEventListener('abort', release)
  }

  private check(): void {
    for (const pool of new Set([...this.unread].map(({ bytes }) => this.budget.poolFor(bytes)))) {
      for (const { socket, release } of this.inTheWay(pool)) {
        this.budget.onShed()
        socket.destroy()
        release()
      }
    }
    this.checking = this.unread.size > 0 ? this.checking?.refresh() : undefined
  }

  /** The answers that would make room for a caller who has waited long, from those who hold more. None if all would not. */
  private inTheWay(pool: MemoryPool): Unread[] {
    const longAgo = performance.now() - this.budget.waitMs * GRACE_PART
    const head = pool.head()
    if (!head || head.since > longAgo) return []
    const candidates = [...this.unread]
      .filter(({ bytes, since }) => this.budget.poolFor(bytes) === pool && since <= longAgo)
      .filter(({ owner, socket }) => pool.heldBy(owner) > head.held && !this.writesOn.get(socket))
      .sort((a, b) => pool.heldBy(b.owner) - pool.heldBy(a.owner))
    let freed = 0
    for (const [index, { bytes }] of candidates.entries()) {
      freed += bytes
      if (freed >= head.lacking) return candidates.slice(0, index + 1)
    }
    return []
  }
}

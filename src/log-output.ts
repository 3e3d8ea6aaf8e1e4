// The log's way to standard output. pino's own destination either blocks the process, or a thread that the process
// waits for when it exits. Node's stream does neither on a pipe or a socket, but buffers without limit.
import type { DestinationStream } from 'pino'

const MOST_WAITING_BYTES = 8 * 1024 * 1024
/** A long turn of the event loop writes as it goes, so that a reader who keeps up loses nothing. */
const BATCH_LENGTH = 64 * 1024
const EXIT_WAIT_MS = 5000

export interface LossListener {
  onDropped(lines: number): void
  /** The reader has caught up, after this many lines were dropped. */
  onResumed(lines: number): void
}

/** Writes once for each turn of the event loop, and drops lines rather than wait for the reader. */
export class LogOutput implements DestinationStream {
  private batch = ''
  private batchLines = 0
  private unreported = 0
  /** Set until all that waits is written, so that the log has one gap and not many. */
  private isFull = false

  constructor(
    private readonly stream: NodeJS.WriteStream,
    private readonly listener: LossListener,
  ) {
    // Each failed write is counted by its callback.
    stream.on('error', () => {})
    stopBlocking(stream)
    process.once('exit', this.flush)
  }

  write(line: string): void {
    if (this.batchLines++ === 0) setImmediate(this.flush)
    this.batch += line
    if (this.batch.length >= BATCH_LENGTH) this.flush()
  }

  /** Lines that wait keep the process alive. From now on, they do so only for a few seconds. */
  limitWaitAtExit(): void {
    const giveUp = () => this.stream.writableLength > 0 && process.exit()
    setInterval(giveUp, EXIT_WAIT_MS).unref()
  }

  private readonly flush = (): void => {
    const { batch, batchLines, stream } = this
    if (batchLines === 0) return
    this.batch = ''
    this.batchLines = 0
    this.isFull = stream.writableLength > (this.isFull ? 0 : MOST_WAITING_BYTES)
    if (this.isFull) this.drop(batchLines)
    else stream.write(Buffer.from(batch), (error) => (error ? this.drop(batchLines) : this.reportGap()))
  }

  private drop(lines: number): void {
    this.unreported += lines
    this.listener.onDropped(lines)
  }

  private reportGap(): void {
    const lines = this.unreported
    if (lines === 0 || this.stream.writableLength > 0) return
    this.unreported = 0
    this.listener.onResumed(lines)
  }
}

/** Node makes writes to a terminal block, as under `docker run -t`, and has no public way to undo that. */
function stopBlocking(stream: NodeJS.WriteStream & { _handle?: { setBlocking?(blocks: boolean): void } }) {
  if (stream.isTTY) stream._handle?.setBlocking?.(false)
}

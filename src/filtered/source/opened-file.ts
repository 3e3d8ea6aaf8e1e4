export interface ByteRange {
  readonly offset: number
  readonly length: number
}

export interface OpenedFile {
  /** Of the whole file, even if only a range was asked for. */
  readonly size: number
  readonly chunks: AsyncIterable<Buffer>
  close(): void
}

// A worker's DuckDB, which can open one folder and nothing else.
import { type DuckDBConnection, DuckDBInstance, type DuckDBValue, type JS } from '@duckdb/node-api'
import { messageOf, unavailable } from '../../errors.ts'
import { duckdb } from '../../sql/duckdb.ts'
import { unreadable, unsupported } from '../source/refusals.ts'
import { outOfMemory } from './job.ts'

const SETTINGS = {
  autoinstall_known_extensions: 'false',
  autoload_known_extensions: 'false',
  allow_community_extensions: 'false',
  allow_persistent_secrets: 'false',
  // Freed memory goes back to the system, where it no longer counts against the worker.
  allocator_flush_threshold: '16MB',
  allocator_bulk_deallocation_flush_threshold: '16MB',
  // Every job's files have the same names.
  enable_external_file_cache: 'false',
  // Rows keep their order because one thread streams them, and no join spills or swaps its sides.
  threads: '1',
  async_threads: '0',
  temp_directory: '',
  // DuckDB limits a row group's bytes only without this.
  preserve_insertion_order: 'false',
  disabled_optimizers: [
    'join_order',
    'build_side_probe_side',
    // With statistics, a column is written as required if the source has no NULL, which tells of hidden rows.
    'statistics_propagation',
    // It would skip rows by a file's own bounds, which leave NaN out, and which old writers took on signed bytes.
    'filter_pushdown',
  ].join(),
}

export class Database {
  private constructor(
    private readonly instance: DuckDBInstance,
    private connection: DuckDBConnection,
  ) {}

  static async open(folder: string, memory: number): Promise<Database> {
    const instance = await DuckDBInstance.create(':memory:', { ...SETTINGS, memory_limit: `${memory}B` })
    const database = new Database(instance, await instance.connect())
    await database.query(`
      SET GLOBAL TimeZone = 'UTC';
      SET GLOBAL enable_geoparquet_conversion = false;
      SET GLOBAL disable_parquet_prefetching = true;
      SET allowed_directories = [${duckdb.text(folder)}];
      SET enable_external_access = false;
      SET lock_configuration = true`)
    return database
  }

  /** The driver drops a byte order mark from the start of text, so select a file's own text as bytes. */
  async query<Row = Record<string, JS>>(sql: string, values?: Record<string, DuckDBValue>): Promise<Row[]> {
    const result = await this.connection.runAndReadAll(sql, values).catch(explain)
    return result.getRowObjectsJS() as Row[]
  }

  /** Drops a job's temporary tables. */
  async reset(): Promise<void> {
    this.connection.closeSync()
    this.connection = await this.instance.connect()
  }

  close(): void {
    this.connection.closeSync()
    this.instance.closeSync()
  }
}

/** DuckDB's errors have no code, only a kind at the start of their text. */
function explain(cause: unknown): never {
  const text = messageOf(cause)
  const kind = /([A-Z][\w ]*?) Error: /.exec(text)?.[1] ?? ''
  if (kind === 'Out of Memory') throw outOfMemory(cause)
  if (kind === 'IO' && /Could not write/.test(text))
    throw unavailable('Holdfast could not write a rewritten file to its disk.', { cause })
  if (['Parser', 'Catalog', 'Permission'].includes(kind)) throw cause
  if (/is encrypted/.test(text)) throw unsupported('encrypted files', cause)
  throw unreadable('one of its files is corrupt, or has a value that does not fit its column', cause)
}

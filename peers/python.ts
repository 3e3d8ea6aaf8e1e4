import { join } from 'node:path'
import { cached } from './cache.ts'
import { ensureProgram } from './install.ts'
import { run } from './process.ts'

const PYTHON = {
  name: 'python3',
  title: 'Python 3.11 or newer, with its venv module,',
  conda: ['python=3.11'],
  // Debian's Python comes without ensurepip, and then makes no virtual environment.
  check: ['-c', 'import ensurepip, sys; assert sys.version_info >= (3, 11)'],
}

/** The `bin` folder of a cached virtual environment with these packages from PyPI. */
export async function pythonBin(name: string, requirements: readonly string[]): Promise<string> {
  const folder = await cached(name, requirements, async (into) => {
    await run(await ensureProgram(PYTHON), ['-m', 'venv', into])
    await run(join(into, 'bin', 'pip'), [
      'install',
      '--quiet',
      // Python compiles what it imports, which is a small part of what is installed.
      '--no-compile',
      '--disable-pip-version-check',
      ...requirements,
    ])
  })
  return join(folder, 'bin')
}

export const PYICEBERG = 'pyiceberg[pyarrow]==0.12.0'

/** A Python that has stock PyIceberg, with both of its ways to reach S3. */
export const pyicebergPython = async (): Promise<string> =>
  join(await pythonBin('pyiceberg', [PYICEBERG.replace('[pyarrow]', '[pyarrow,s3fs]')]), 'python')

const DUCKDB = ['duckdb', ...['avro', 'httpfs', 'iceberg'].map((name) => `duckdb-extension-${name}`)]

/** A Python that has PyIceberg, Polars and DuckDB. The extensions are DuckDB's own signed builds, repackaged. */
export async function dataClientsPython(): Promise<string> {
  const requirements = [
    PYICEBERG.replace('[pyarrow]', '[pyarrow,s3fs]'),
    'polars==2.2.0',
    'polars-iceberg==0.1.1',
    ...DUCKDB.map((name) => `${name}==1.5.5`),
  ]
  return join(await pythonBin('data-clients', requirements), 'python')
}

"""The Python half of filtered.bench.ts. It answers each line of JSON with the seconds that the step took."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.catalog import Catalog, load_catalog

TABLE = "bench.orders"


def connect(uri: str, client: str | None = None) -> Catalog:
    tokens = {"oauth2-server-uri": f"{uri}/v1/oauth/tokens", "credential": f"{client}:{client}"}
    return load_catalog("lake", uri=uri, **(tokens if client else {}))


def append(catalog: Catalog, first: int, rows: int) -> None:
    """Every file has rows of every region, so the filter prunes none."""
    ids = pa.arange(first, first + rows)
    noise = pc.random(rows, initializer=first)
    numbers = pc.multiply(noise, 1e9).cast(pa.int64(), safe=False)
    columns = {
        "id": ids,
        "email": pc.binary_join_element_wise("user", numbers.cast(pa.string()), "@example.com", ""),
        "region": pa.array(["eu", "us", "apac", "latam"]).take(pc.bit_wise_and(numbers, 3)),
        "amount": pc.round(pc.multiply(noise, 500), 2),
        "placed": pc.add(pc.multiply(ids, 1_000_000), 1_700_000_000_000_000).cast(pa.timestamp("us", "UTC")),
    }
    catalog.load_table(TABLE).append(pa.table(columns))


def copy(catalog: Catalog, folder: str) -> None:
    table = catalog.load_table(TABLE)
    for index, task in enumerate(table.scan().plan_files()):
        with table.io.new_input(task.file.file_path).open() as source:
            (Path(folder) / f"{index}.parquet").write_bytes(source.read())


def read(catalog: Catalog, row_filter: str = "true") -> int:
    return len(catalog.load_table(TABLE).scan(row_filter).to_arrow())


STEPS: dict[str, Callable[..., int | None]] = {"append": append, "copy": copy, "read": read}

for line in sys.stdin:
    request = json.loads(line)
    step = STEPS[request.pop("step")]
    catalog = connect(**request.pop("via"))
    start = time.perf_counter()
    rows = step(catalog, **request)
    print("ANSWER", json.dumps({"seconds": time.perf_counter() - start, "rows": rows}), flush=True)

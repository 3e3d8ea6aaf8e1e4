"""The Python half of filtered.bench.ts. It answers each line of JSON with the seconds that the step took."""

import json
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg.catalog import load_catalog

TABLE = "bench.orders"


def connect(uri, client=None):
    tokens = {"oauth2-server-uri": f"{uri}/v1/oauth/tokens", "credential": f"{client}:{client}"}
    return load_catalog("lake", uri=uri, **(tokens if client else {}))


def append(catalog, first, rows):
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


def copy(catalog, folder):
    table = catalog.load_table(TABLE)
    for index, task in enumerate(table.scan().plan_files()):
        with table.io.new_input(task.file.file_path).open() as source:
            (Path(folder) / f"{index}.parquet").write_bytes(source.read())


def read(catalog, row_filter="true"):
    return len(catalog.load_table(TABLE).scan(row_filter).to_arrow())


for line in sys.stdin:
    request = json.loads(line)
    step = {"append": append, "copy": copy, "read": read}[request.pop("step")]
    catalog = connect(**request.pop("via"))
    start = time.perf_counter()
    rows = step(catalog, **request)
    print("ANSWER", json.dumps({"seconds": time.perf_counter() - start, "rows": rows}), flush=True)

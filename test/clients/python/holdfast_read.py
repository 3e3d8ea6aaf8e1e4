"""Reads a table with each token through Holdfast's reader, after appending the job's rows if it has any."""

import json
import sys
from pathlib import Path

from pyiceberg.catalog import load_catalog
from text_rows import to_arrow, to_rows

job = json.loads(Path(sys.argv[1]).read_text())


def load(token):
    reader = {"py-catalog-impl": "holdfast_pyiceberg.HoldfastCatalog"}
    return load_catalog("lake", uri=job["url"], token=token, **reader).load_table(job["table"])


for rows in job.get("appends", []):
    load(job["writer"]).append(to_arrow(rows, job["columns"]))

scans = [load(token).scan() for token in job["tokens"]]
tables = (
    scan.to_arrow_batch_reader().read_all() if job.get("inBatches") else scan.to_arrow() for scan in scans
)
results = [to_rows(table, job["columns"]) for table in tables]
Path(sys.argv[2]).write_text(json.dumps(results))

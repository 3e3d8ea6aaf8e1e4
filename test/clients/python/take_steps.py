"""Stock PyIceberg takes steps such as "etl append ns.t", and prints how each went.

Arguments: the steps, separated by commas, then catalog properties as key=value.
"""

import sys
import traceback

import pyarrow as pa
from pyiceberg.catalog import load_catalog

ROWS = pa.table({"id": [1, 2], "email": ["1@example.com", "2@example.com"]})
properties = dict(argument.split("=", 1) for argument in sys.argv[2:])


def take(user, verb, name, new_name=None):
    catalog = load_catalog(user, type="rest", credential=f"{user}:{user}-secret", **properties)
    match verb:
        case "create":
            catalog.create_table(name, ROWS.schema)
        case "append":
            catalog.load_table(name).append(ROWS)
        case "rename":
            catalog.rename_table(name, new_name)
        case "scan":
            return " ".join(sorted(catalog.load_table(name).scan().to_arrow()["email"].to_pylist()))
        case _:
            raise ValueError(f"unknown step {verb}")
    return "done"


for step in sys.argv[1].split(","):
    try:
        print("STEP", take(*step.split()), flush=True)
    except Exception as error:
        print(f"STEP {type(error).__name__}: {error}", flush=True)
        traceback.print_exc()

"""Reads tables with one stock client. It answers each line of JSON that it is given with another.

Arguments: the client's name, and its own settings as JSON.
"""

import base64
import json
import sys
from datetime import date, time
from decimal import Decimal
from importlib.resources import files

SETTINGS = json.loads(sys.argv[2])


def load_table(request):
    from pyiceberg.catalog import load_catalog

    user = request["user"]
    catalog = load_catalog("lake", uri=request["uri"], credential=f"{user}:{user}-secret", **SETTINGS)
    return catalog.load_table(request["table"])


def snapshot_of(request):
    return int(request["snapshot"]) if "snapshot" in request else None


class PyIceberg:
    def scan(self, request):
        # Its filters take a date as plain text.
        where = request.get("where", "true").replace("DATE '", "'")
        return load_table(request).scan(where, snapshot_id=snapshot_of(request))

    def rows(self, request):
        return self.scan(request).to_arrow().to_pylist()

    def summary(self, request):
        import pyarrow.compute as pc

        scan = self.scan(request)
        ranges = [pc.min_max(scan.select(name).to_arrow()[name]).as_py() for name in request["columns"]]
        return [scan.count(), *(each[end] for each in ranges for end in ("min", "max"))]

    def append(self, request):
        table = load_table(request)
        table.append(table.scan().to_arrow())


class Polars:
    def scan(self, request):
        import polars as pl

        frame = pl.scan_iceberg(
            load_table(request), snapshot_id=snapshot_of(request), reader_override="native"
        )
        return frame.filter(pl.sql_expr(request["where"])) if "where" in request else frame

    def rows(self, request):
        return self.scan(request).collect().to_arrow().to_pylist()

    def summary(self, request):
        import polars as pl

        ends = [end for name in request["columns"] for end in (pl.col(name).min(), pl.col(name).max())]
        return [self.scan(request).select(each).collect().item() for each in [pl.len(), *ends]]

    def append(self, request):
        self.scan(request).collect().write_iceberg(load_table(request), mode="append")


class DuckDB:
    def __init__(self):
        import duckdb

        self.uri = None
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.db = duckdb.connect(config=offline)
        for name in ("avro", "httpfs", "iceberg"):
            folder = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
            self.db.execute(f"LOAD '{folder / name}.duckdb_extension'")
        self.db.execute("SET GLOBAL TimeZone = 'UTC'")
        for statement in SETTINGS.get("sql", []):
            self.db.execute(statement)

    def run(self, request, sql):
        user, uri = request["user"], request["uri"]
        if uri != self.uri:
            # A connection would stay with the last replica, and so would the secrets of earlier queries.
            self.connection = self.db.cursor()
            for (name,) in self.db.execute(
                "SELECT name FROM duckdb_secrets() WHERE provider = 'iceberg'"
            ).fetchall():
                self.db.execute(f'DROP SECRET "{name}"')
        self.uri = uri
        self.connection.execute("DETACH DATABASE IF EXISTS lake")
        self.connection.execute(
            f"""ATTACH 'lake' (TYPE iceberg, ENDPOINT '{uri}', CLIENT_ID '{user}',
                CLIENT_SECRET '{user}-secret', OAUTH2_SERVER_URI '{uri}/v1/oauth/tokens')"""
        )
        return self.connection.execute(sql).to_arrow_table()

    def source(self, request):
        version = f"AT (VERSION => {request['snapshot']})" if "snapshot" in request else ""
        return f"FROM lake.{request['table']} {version} WHERE {request.get('where', 'true')}"

    def rows(self, request):
        return self.run(request, f"SELECT * {self.source(request)}").to_pylist()

    def summary(self, request):
        ends = [f"{end}({name})" for name in request["columns"] for end in ("min", "max")]
        found = self.run(request, f"SELECT {', '.join(['count(*)', *ends])} {self.source(request)}")
        return [column[0].as_py() for column in found.columns]

    def append(self, request):
        self.run(request, f"INSERT INTO lake.{request['table']} SELECT * {self.source(request)}")


def as_json(value):
    """Every primitive but NULL is text, so long numbers and NaN survive. Bytes are base64, as Trino's."""
    match value:
        case None:
            return None
        case dict():
            return {key: as_json(item) for key, item in value.items()}
        case list() | tuple():
            return [as_json(item) for item in value]
        case bool() | float():
            return json.dumps(value)
        case bytes():
            return base64.b64encode(value).decode()
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case _:
            return str(value)


client = {"pyiceberg": PyIceberg, "polars": Polars, "duckdb": DuckDB}[sys.argv[1]]()
print("The client is ready.", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    try:
        answer = {"result": as_json(getattr(client, request["action"])(request))}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print("\nANSWER", json.dumps(answer), flush=True)

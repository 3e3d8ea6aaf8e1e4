"""Writes and reads the demo's table with stock PyIceberg: rows.py URL write|read TABLE CLIENT..."""

import sys

import pyarrow as pa
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import ForbiddenError
from pyiceberg.table import Table

ORDERS = [
    {"id": 1, "email": "ann@example.com", "region": "eu", "amount": 120},
    {"id": 2, "email": "ben@example.com", "region": "us", "amount": 80},
    {"id": 3, "email": "cem@example.com", "region": "eu", "amount": 25000},
    {"id": 4, "email": "dia@example.com", "region": "eu", "amount": 640},
]


def load(url: str, client: str, name: str) -> Table:
    return load_catalog("lake", uri=url, credential=f"{client}:demo").load_table(name)


def write(url: str, client: str, name: str) -> None:
    table = load(url, client, name)
    table.append(pa.Table.from_pylist(ORDERS, table.schema().as_arrow()))


def read(url: str, client: str, name: str) -> None:
    try:
        rows = load(url, client, name).scan().to_arrow().to_pylist()
    except ForbiddenError as refusal:
        print(f"  {client} is refused. {refusal}")
        return
    print(f"  {client} reads {len(rows)} rows:")
    for row in rows:
        print("    {id}  {email:15.15}  {region}  {amount:5}".format(**row))


if __name__ == "__main__":
    url, action, name, *clients = sys.argv[1:]
    for client in clients:
        {"write": write, "read": read}[action](url, client, name)

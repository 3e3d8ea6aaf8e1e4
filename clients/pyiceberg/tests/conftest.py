"""These tests use a real Holdfast and catalog, which test/clients/pyiceberg-reader.test.ts starts."""

import os
import uuid

import pyarrow as pa
import pytest
import requests
from pyiceberg.catalog import load_catalog

URL = os.environ["HOLDFAST_URL"]
READER = {"py-catalog-impl": "holdfast_pyiceberg.HoldfastCatalog"}

ADDRESS = pa.struct([pa.field("city", pa.string(), nullable=False), ("zip", pa.string())])
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        pa.field("email", pa.string(), nullable=False),
        ("region", pa.string()),
        ("amount", pa.int32()),
        ("address", ADDRESS),
    ]
)


def order(id, email, region, amount):
    address = {"city": f"city{id}", "zip": f"zip{id}"}
    return {"id": id, "email": email, "region": region, "amount": amount, "address": address}


ORDERS = [
    order(1, "ada@example.com", "eu", 10),
    order(2, "bob@example.com", "us", 20),
    order(3, "cy@example.org", "eu", 30),
    order(4, "di@example.com", None, 40),
    order(5, "ed@example.com", "eu", None),
]


def connect(client, **properties):
    credential = {"credential": f"{client}:{client}-secret", "oauth2-server-uri": f"{URL}/v1/oauth/tokens"}
    return load_catalog("lake", **{"uri": URL, **credential, **properties})


class Orders:
    """A partitioned table that `reports`, a user of a plan engine, may select."""

    def __init__(self, etl, reports, admin):
        self.etl, self.reports, self.admin = etl, reports, admin
        self.name = f"py_{uuid.uuid4().hex[:8]}.orders"
        etl.create_namespace(self.name.split(".")[0])
        self.raw = etl.create_table(self.name, SCHEMA)
        with self.raw.transaction() as transaction:
            transaction.update_spec().add_identity("region").commit()
            transaction.append(pa.Table.from_pylist(ORDERS, SCHEMA))
        self.rule(allow="all")

    def rule(self, **rule):
        rule = {"id": uuid.uuid4().hex, "table": f"lake.{self.name}", "to": "user:reports", **rule}
        response = self.admin.post(
            f"{URL}/api/v1/rules", json={key: value for key, value in rule.items() if value}
        )
        assert response.ok, response.text
        return rule["id"]

    def lift(self, rule_id):
        self.admin.delete(f"{URL}/api/v1/rules/{rule_id}").raise_for_status()

    def append(self, *rows, **options):
        self.raw.append(pa.Table.from_pylist(list(rows), self.raw.schema().as_arrow()), **options)

    def load(self):
        return self.reports.load_table(self.name)

    def guarded(self):
        """Leaves rows 1, 3 and 5, with only the first two letters of each email."""
        self.rule(filter="region = 'eu'")
        self.rule(mask={"substring": [1, 2]}, columns="email")
        return self.load()


@pytest.fixture(scope="session")
def clients():
    admin = requests.Session()
    admin.headers["Authorization"] = f"Bearer {os.environ['HOLDFAST_ADMIN_TOKEN']}"
    return connect("etl"), connect("reports", **READER), admin


@pytest.fixture
def orders(clients):
    return Orders(*clients)


@pytest.fixture(scope="module")
def guarded(clients):
    """For tests that change nothing."""
    return Orders(*clients).guarded()


def values(table, column):
    return table.sort_by("id")[column].to_pylist()

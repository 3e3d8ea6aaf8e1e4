from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyiceberg.catalog.rest import _RETRY_ARGS, Endpoints, RestCatalog, TableResponse
from pyiceberg.catalog.rest.response import _handle_non_200_response
from pyiceberg.catalog.rest.scan_planning import PlanTableScanRequest
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.table import FileScanTask, Table
from pyiceberg.typedef import Identifier
from pyiceberg.utils.config import Config, merge_config
from requests import HTTPError, Session
from tenacity import retry

from holdfast_pyiceberg import wire
from holdfast_pyiceberg.errors import RestrictedError
from holdfast_pyiceberg.rules import Rules, parse_rules
from holdfast_pyiceberg.sealed import NO_METADATA_FILE, SealedIO, without_statistics
from holdfast_pyiceberg.table import GuardedTable


class HoldfastCatalog(RestCatalog):
    """A REST catalog whose tables apply the rules of the user that its token names."""

    def __init__(self, name: str, **properties: Any) -> None:
        # PyIceberg gives a custom catalog only its arguments, and not the settings file or the environment.
        settings: dict[str, Any] = merge_config(Config().get_catalog_config(name) or {}, properties)
        if "uri" not in settings:
            raise ValueError(
                f"Catalog {name} has no uri. Pass Holdfast's address, or set it in .pyiceberg.yaml."
            )
        super().__init__(name, **settings)

    def plan_scan(self, identifier: str | Identifier, request: PlanTableScanRequest) -> list[FileScanTask]:
        if self._fetch_rules(self.identifier_to_tuple(identifier), []).restricted:
            raise RestrictedError(
                "A plan made by the server would go round this user's rules. Use table.scan()."
            )
        return super().plan_scan(identifier, request)

    def _config_headers(self, session: Session) -> None:
        super()._config_headers(session)
        # Holdfast refuses a restricted table to stock PyIceberg, which it knows by this header.
        session.headers["User-Agent"] = f"holdfast-pyiceberg {session.headers['User-Agent']!s}"

    def _response_to_table(self, identifier_tuple: tuple[str, ...], table_response: TableResponse) -> Table:
        stock = super()._response_to_table(identifier_tuple, table_response)
        metadata, location, io = stock.metadata, stock.metadata_location, stock.io
        if stock.config.get("holdfast.restricted") == "true":
            metadata, location, io = without_statistics(metadata), NO_METADATA_FILE, SealedIO(io)
        return GuardedTable(stock.name(), metadata, location, io, self, stock.config)

    @retry(**_RETRY_ARGS)  # type: ignore[call-overload, untyped-decorator]
    def _fetch_rules(self, identifier: Identifier, columns: Sequence[str]) -> Rules:
        url = self.url(f"{Endpoints.load_table}/auth", **self._split_identifier_for_path(identifier))
        response = self._session.post(
            url, json={"select": list(columns), "holdfast": {"version": wire.VERSION}}
        )
        try:
            response.raise_for_status()
        except HTTPError as error:
            _handle_non_200_response(error, {404: NoSuchTableError})
        return parse_rules(".".join(identifier), response.content)

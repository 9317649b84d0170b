"""The routing rules of a replay. event/routing-vectors.json has their test cases."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

NAMES_HEADER = "replay-integrations"
IDS_HEADER = "replay-integration-ids"


@dataclass(frozen=True)
class Integration:
    """The destination that a consumer delivers to."""

    name: str
    id: str
    is_warehouse: bool = False


def admits(integration: Integration, headers: Mapping[str, bytes], value: bytes) -> bool:
    """Return whether a consumer should deliver the record to integration."""
    return _is_routed(integration, headers) and not _is_opted_out(integration, value)


def parse_object(value: bytes) -> dict[str, object]:
    """Return the members of value, or none if it is not a JSON object."""
    parsed = _parse_json(value)
    return parsed if isinstance(parsed, dict) else {}


def _parse_json(text: bytes) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _parse_header(header: bytes) -> list[str]:
    parsed = _parse_json(header)
    if isinstance(parsed, list) and all(isinstance(item, str) for item in parsed):
        return parsed
    return []


def _is_routed(integration: Integration, headers: Mapping[str, bytes]) -> bool:
    if NAMES_HEADER not in headers and IDS_HEADER not in headers:
        return True
    names = [_normalize_name(name) for name in _parse_header(headers.get(NAMES_HEADER, b""))]
    ids = _parse_header(headers.get(IDS_HEADER, b""))
    return _normalize_name(integration.name) in names or integration.id in ids


def _is_opted_out(integration: Integration, value: bytes) -> bool:
    member = parse_object(value).get("integrations")
    if not isinstance(member, dict):
        return False
    settings = {_normalize_name(name): setting for name, setting in member.items()}
    own_setting = settings.get(_normalize_name(integration.name))
    if own_setting not in (None, ""):
        return own_setting is False
    if not integration.is_warehouse:
        return settings.get("all") is False
    warehouses = settings.get("warehouses")
    if isinstance(warehouses, dict):
        return warehouses.get("all") is False
    return warehouses is False

"""Tells the HTTP requests that write from those that read, and opens their bodies."""

import io
import json
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

import cbor
from values import Json, unpacked

READS = re.compile("(Batch)?(Get|List|Describe|Head|Lookup|Search|Query|Scan|Validate|Check|Simulate)([A-Z]|$)")
# Vault takes these with a body, and so as a PUT.
LOOKUPS = re.compile(r"^/v1/.*/lookup(-self|-accessor|/entity|/group)?$")
# New in each request, or a counter of the whole server.
ONE_OFF = re.compile("(client|clientrequest|idempotency)token|callerreference|resourceversion", re.IGNORECASE)


@dataclass(frozen=True)
class Call:
    action: str
    body: Json
    has_failed: bool = False


def from_form(text: str) -> Json:
    """Nests `Tags.member.1.Key`, so that the numbers become a list."""

    def nest(entries: list[tuple[list[str], str]]) -> Json:
        if not all(path for path, _ in entries):
            return entries[0][1]
        heads = {path[0] for path, _ in entries}
        parts = {head: nest([(path[1:], value) for path, value in entries if path[0] == head]) for head in heads}
        return list(parts.values()) if parts and all(map(str.isdigit, parts)) else parts

    return nest([(key.split("."), value) for key, value in parse_qsl(text, keep_blank_values=True)])


def from_xml(element: ElementTree.Element) -> Json:
    return {element.tag.rpartition("}")[2]: [from_xml(child) for child in element] or element.text}


def open_body(content_type: str, body: bytes) -> Json:
    text = body.decode("latin-1")
    if "x-www-form-urlencoded" in content_type:
        return from_form(text)
    try:
        if "cbor" in content_type:
            return cbor.read(io.BytesIO(body))
        opened: Json = from_xml(ElementTree.fromstring(body)) if text.startswith("<") else json.loads(body)
    except (ValueError, ElementTree.ParseError):
        # Of protobuf and files, the words are compared.
        return [*re.findall(r"[!-~]{2,}", text)]
    return opened


def without_one_offs(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: without_one_offs(part) for key, part in value.items() if not ONE_OFF.fullmatch(key)}
    return [without_one_offs(part) for part in value] if isinstance(value, list) else value


def writing_call(method: str, url: str, target: str, content_type: str, body: bytes, status: int) -> Call | None:
    """`target` is the header in which some of AWS's services name the operation."""
    parts = urlsplit(url)
    query = sorted(pair for pair in parse_qsl(parts.query, keep_blank_values=True) if not ONE_OFF.fullmatch(pair[0]))
    if method in ("GET", "HEAD", "LIST", "OPTIONS") or ("dryRun", "All") in query or LOOKUPS.match(parts.path):
        return None
    opened = without_one_offs(unpacked(open_body(content_type, body)))
    named = opened.get("Action") if isinstance(opened, dict) and "urlencoded" in content_type else None
    operation = target.rpartition(".")[2] or str(named or "")
    if method == "POST" and READS.match(operation or parts.path.rpartition("/")[2]):
        return None
    place = unquote(parts.path) + "".join(f" {name}={value}" for name, value in query)
    return Call(operation or f"{method} {place}", opened, status >= 400)

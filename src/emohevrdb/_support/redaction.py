"""Removes credentials from URLs and from other libraries' messages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

_URL_SECRET = re.compile(
    r"(?<=://)[^/\s:@]*:(?!\d+/|:)(?:(?!://)[^\s?])*@"  # user:password@, whose password may hold /
    r"|(?<=://)[^/\s]*@"
    r"|\?(?:(?!::)[^\s'\"])+"  # a query, up to the next URL of an fsspec chain
)
# Options that say where the data is. Any other may be a credential.
_ADDRESS_OPTIONS = ("endpoint_url", "endpoint", "host", "region_name", "profile", "account_name")
_MAX_MESSAGE_CHARACTERS = 1000


def redact_url(text: str) -> str:
    """Drop `user:password@` and signed queries from any URL in the text."""
    return _URL_SECRET.sub("", text) if "://" in text else text


def scrub(message: str, url: str, options: Mapping[str, Any]) -> str:
    """Remove our credentials from another library's message."""
    message = message.replace(url, redact_url(url)) if url else message
    secrets = [*_texts(options), *_in_url(url)]
    spellings = {form for text in secrets for form in (text, unquote(text), quote(text, safe=""))}
    for text in sorted(spellings, key=len, reverse=True):
        if len(text) > 3:
            message = message.replace(text, "***")
    return redact_url(message[:_MAX_MESSAGE_CHARACTERS])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _in_url(str(item)) if key in _ADDRESS_OPTIONS else _texts(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)


def _in_url(url: str) -> list[str]:
    return [part for found in _URL_SECRET.findall(url) for part in re.split("[:@&?]", found)]

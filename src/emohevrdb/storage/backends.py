"""Opens the fsspec file system of a URL, configured so that only one layer retries a request."""

import inspect
from functools import cache
from typing import Any

from emohevrdb.spec.errors import needs_extra
from emohevrdb.storage.local import FILE_SCHEME, decode_file_url

CONCURRENT_REQUESTS = 32
_HTTP_PROTOCOLS = ("http", "https")
_S3_PROTOCOLS = ("s3", "s3a")
# gcsfs and adlfs always retry, and have no option that disables it.
_RETRYING_PROTOCOLS = ("gs", "gcs", "abfs", "abfss", "az")
_SINGLE_ATTEMPT_S3_PROTOCOL = "emohevrdb-s3"


def open_file_system(url: str, options: dict[str, Any]) -> tuple[Any, str]:
    """Return a new file system for `url`, and the path of `url` in it."""
    import fsspec

    protocol, backend_options, wrapper_options = _split_options(url, options)
    if protocol in _S3_PROTOCOLS:
        protocol = wrapper_options["protocol"] = _register_single_attempt_s3()
        backend_options["config_kwargs"] = {
            "max_pool_connections": CONCURRENT_REQUESTS,
            "retries": {"total_max_attempts": 1},
            **(backend_options.get("config_kwargs") or {}),
        }
    elif protocol in _HTTP_PROTOCOLS:
        # Older versions of fsspec never retry. Newer ones also log the URL with its credentials.
        if (
            "retries"
            in inspect.signature(fsspec.get_filesystem_class(protocol).__init__).parameters
        ):
            backend_options.setdefault("retries", 0)
    elif protocol == "file":
        wrappers, separator, backend_url = url.rpartition("::")
        url = wrappers + separator + FILE_SCHEME + decode_file_url(backend_url)
    # A cached instance would have stale listings, and could be one that the caller uses.
    uncached = {"skip_instance_cache": True}
    file_system, path = fsspec.url_to_fs(
        url, **(uncached | wrapper_options | {protocol: uncached | backend_options})
    )
    return file_system, path


def is_retried_by_backend(url: str, options: dict[str, Any], *, is_listing: bool) -> bool:
    """Return whether the backend retries, either always or because `options` configures it to."""
    protocol, backend_options, _ = _split_options(url, options)
    if protocol in _S3_PROTOCOLS:
        return "retries" in (backend_options.get("config_kwargs") or {})
    if protocol in _HTTP_PROTOCOLS:
        return "retries" in backend_options and not is_listing  # fsspec never retries a listing
    return protocol in _RETRYING_PROTOCOLS


def _split_options(url: str, options: dict[str, Any]) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Return the last protocol of a chained `url`, its options, and those of the wrappers."""
    from fsspec.config import conf
    from fsspec.core import split_protocol

    wrappers, _, backend_url = url.rpartition("::")
    protocol = split_protocol(backend_url)[0] or "file"
    top_level_options = dict(options)
    backend_options = {**conf.get(protocol, {}), **top_level_options.pop(protocol, {})}
    if wrappers:
        return protocol, backend_options, top_level_options
    return protocol, backend_options | top_level_options, {}


@cache
def _register_single_attempt_s3() -> str:
    """Register a subclass of the S3 file system that never retries, and return its protocol.

    s3fs takes `retries` only as an attribute, and `zip::` sends requests from its constructor.
    """
    import fsspec

    with needs_extra("s3"):
        import s3fs  # noqa: F401
    subclass = type("S3FileSystem", (fsspec.get_filesystem_class("s3"),), {"retries": 1})
    fsspec.register_implementation(_SINGLE_ATTEMPT_S3_PROTOCOL, subclass, clobber=True)
    return _SINGLE_ATTEMPT_S3_PROTOCOL

"""Keeps passwords and storage credentials out of reprs, errors and pickles."""

import os
import uuid
from collections.abc import Mapping
from multiprocessing.context import get_spawning_popen
from typing import Any

from pydantic import SecretStr

PASSWORD_VARIABLE = "EMOHEVRDB_PASSWORD"
Password = str | SecretStr | None

_values: dict[str, Any] = {}


class Secret:
    """A value that is pickled only on its way to a child process.

    Any other pickle may end up on disk, so it holds a token that only this process can redeem.
    """

    def __init__(self, value: object, token: str | None = None) -> None:
        self._token = token or uuid.uuid4().hex
        if value is not None:
            _values[self._token] = value

    def reveal(self) -> Any:
        """The value, or None in a process that was not given it."""
        return _values.get(self._token)

    def __reduce__(self) -> tuple[Any, ...]:
        return Secret, (self.reveal() if get_spawning_popen() else None, self._token)


def plain(value: Any) -> Any:
    """Unwrap every `SecretStr` in a value or in nested dicts."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def password_text(password: Password) -> str | None:
    """The given password, or else the one in the environment."""
    return plain(password) or os.environ.get(PASSWORD_VARIABLE) or None

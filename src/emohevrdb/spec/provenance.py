"""Whose data a dataset is, and how every caption and notice says so."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from emohevrdb.spec.facts import CITATION, DESCRIPTION, HOMEPAGE, LICENCE_NOTICE, SYNTHETIC_NOTICE

_MAX_NAME = 80
_NAMED = re.compile(r"This is the dataset '([^']+)', not EmoHeVRDB\.")
_OWN_TERMS = "It may be personal data: share it only as its participants have agreed."


def plain_name(text: str) -> str:
    """Names go into captions, cards and tables, where no character may act as markup."""
    return re.sub(r"[^\w ./+-]", "_", text).strip(" ./+-")[:_MAX_NAME].strip() or "unnamed"


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """By default, the released dataset. Only other data, built or found, has a `name`."""

    name: str = ""
    is_synthetic: bool = False
    is_licensed: bool = True  # whether EmoHeVRDB's licence covers any of it

    @staticmethod
    def of_path(path: str, *, is_synthetic: bool = False) -> Provenance:
        """Named by the path's last two parts, such as `affectnet/train`."""
        name = plain_name("/".join(PurePath(path).parts[-2:]))
        return Provenance(name=name, is_synthetic=is_synthetic, is_licensed=False)

    def __or__(self, other: Provenance) -> Provenance:
        """That of data from both."""
        name = self.name
        if other.name != name:
            name = " + ".join(dict.fromkeys(n for one in (self, other) for n in one.short_names))
        return Provenance(
            name=name,
            is_synthetic=self.is_synthetic or other.is_synthetic,
            is_licensed=self.is_licensed or other.is_licensed,
        )

    @property
    def short_names(self) -> list[str]:
        return (self.name or ("stand-in" if self.is_synthetic else "EmoHeVRDB")).split(" + ")

    @property
    def title(self) -> str:
        if self.name:
            return f"{self.name} ({'synthetic, ' if self.is_synthetic else ''}not EmoHeVRDB)"
        return "Synthetic stand-in for EmoHeVRDB" if self.is_synthetic else "EmoHeVRDB"

    @property
    def terms(self) -> str:
        return LICENCE_NOTICE if self.is_licensed else _OWN_TERMS

    @property
    def notice(self) -> str:
        sentences = [f"This is the dataset '{self.name}', not EmoHeVRDB."] if self.name else []
        if self.is_synthetic:
            sentences.append(SYNTHETIC_NOTICE)
        return " ".join([*sentences, self.terms])

    def info_texts(self) -> dict[str, str]:
        """The texts of a `DatasetInfo`, which TFDS and Hugging Face name alike."""
        return {
            "description": self.notice if self.name else f"{self.notice} {DESCRIPTION}",
            "license": self.terms,
            "homepage": HOMEPAGE if self.is_licensed else "",
            "citation": CITATION if self.is_licensed else "",
        }

    @staticmethod
    def stated_in(description: str) -> Provenance | None:
        """Read a `notice` back. None if the text has none."""
        named, is_licensed = _NAMED.search(description), LICENCE_NOTICE in description
        if not named and not is_licensed:
            return None
        return Provenance(
            name=named[1] if named else "",
            is_synthetic=SYNTHETIC_NOTICE in description,
            is_licensed=is_licensed,
        )

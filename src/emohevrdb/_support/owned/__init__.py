"""Everything that the library writes, and the proof that it did.

A receipt lists the files that we made. Only those are ever deleted or replaced. Nothing that was
there before is adopted, and its permissions are never changed.
"""

from emohevrdb._support.owned.caches import Cache
from emohevrdb._support.owned.folders import OwnedFolder, list_owned, staging_folder
from emohevrdb._support.owned.publishing import atomic_file, atomic_folder
from emohevrdb._support.owned.register import cache_home

__all__ = [
    "Cache",
    "OwnedFolder",
    "atomic_file",
    "atomic_folder",
    "cache_home",
    "list_owned",
    "staging_folder",
]

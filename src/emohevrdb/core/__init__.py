"""The loader: finds the subsets, lists and joins them, and decodes samples for any framework."""

import sys
from types import ModuleType

from emohevrdb.spec import facts, names, tasks

# Users' pickles from release 0.1.0, such as transforms and scores, look for classes here.
_names = ModuleType(f"{__name__}.names")
vars(_names)["Name"] = names.SampleId
sys.modules.update(
    {f"{__name__}.facts": facts, f"{__name__}.schema": tasks, _names.__name__: _names}
)

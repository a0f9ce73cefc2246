"""Truncate the image network in the processes that tests start, such as servers and their jobs.

`conftest.py` puts this directory on PYTHONPATH. The module is patched when it is first imported,
since importing it here would slow every process and spoil the tests of start-up imports.
"""

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader


class TruncatingLoader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        module.LAYER_COUNT = int(os.environ["FGAR_TEST_LAYER_COUNT"])


class TruncatingFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "fgar.descriptors.appearance.graph":
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = TruncatingLoader(name, spec.origin)
        return spec


if "FGAR_TEST_LAYER_COUNT" in os.environ:
    sys.meta_path.insert(0, TruncatingFinder)

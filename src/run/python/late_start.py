"""The recorder runs this as the first extension loads, in case Python did not find `sitecustomize`."""

import os
import sys

if "_sanalyze" not in sys.modules:
    _here = os.path.dirname(os.environ["SANALYZE_PYTHON_START"])
    sys.path.append(_here)
    try:
        import _sanalyze.frameworks
    finally:
        sys.path.remove(_here)
    _sanalyze.frameworks.watch()

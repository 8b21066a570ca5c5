"""Where the compiled libraries and the command are."""

import os
import sys


def native_file(name: str) -> str:
    """The file in the package or, for work on qmill itself, in the build folder $QMILL_BUILD."""
    build = os.environ.get("QMILL_BUILD")
    # An editable install has the sources in one folder and what is compiled in another.
    installed = [os.path.join(folder, "native") for folder in sys.modules["qmill"].__path__]
    folders = [build] if build else installed
    for folder in folders:
        if os.path.isfile(path := os.path.join(folder, name)):
            return os.path.abspath(path)
    raise ImportError(
        f"{folders[0]} has no {name}; install qmill with pip, or set QMILL_BUILD to a build folder"
    )

"""Importing what an extra installs."""

import importlib
from typing import Any

from restride._errors import MissingExtraError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {error.name or module}: pip install "restride[{extra}]"'
        ) from None

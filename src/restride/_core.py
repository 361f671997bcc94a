"""Python prefers the compiled module of this name, so it reads this file only if that is missing.

The file also shows import-linter that the core is a module of its own.
"""

raise ImportError("restride's C++ core is not built for this Python: install restride with pip")

"""Only a package that skillc 0.1.0 built imports this module, or `chart` or `gates`."""

from .loader import require_format

require_format(1, "a skill")

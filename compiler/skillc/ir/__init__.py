"""The intermediate representation: the model of a skill, and its expressions and templates."""

from .ast import Expression as Expression
from .ast import Guard as Guard
from .gates import *  # noqa: F403
from .model import *  # noqa: F403
from .serialization import to_data as to_data
from .templates import *  # noqa: F403

"""The python-statemachine adapter: the base class of every generated machine.

The library holds the states and transitions, for introspection and diagrams. The engine decides
each step, and `callbacks` then calls the listeners by the library's naming convention.
"""

from .library import when
from .skill_chart import SkillChart

__all__ = ["SkillChart", "when"]

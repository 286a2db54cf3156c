"""The installed skills, matched against a project and its earlier decisions."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from skillrt.matching.project import match_project
from skillrt.matching.records import Match

from .profile import read_profile
from .project import Project
from .terms import fold_name, get_full_name, get_stem, group_by_stem, parse_mentions

if TYPE_CHECKING:
    from skillc.index.discovery import IndexedSkill


class SkillCatalog:
    """The skills of `project`. Each is renamed to the name that identifies it in the flows file."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.flows = project.read_flows()
        self.warnings: list[str] = []
        self.skills: list[IndexedSkill] = []
        self._names: dict[str, str] = {}
        for skill in project.discovery.skills:
            name, full_name = skill["name"], get_full_name(skill)
            self._names[name] = name if self.flows.names.is_same(name, full_name) else full_name
            self.skills.append({**skill, "name": self._names[name]})
        self._by_stem = group_by_stem(self.skills, lambda skill: skill["name"])

    def find_skill(self, name: str) -> IndexedSkill | None:
        """Return the installed skill that `name`, as written in the flows file, refers to."""
        candidates = self._by_stem.get(get_stem(name), ())
        skills = (
            each for each in candidates if self.flows.names.is_same(name, get_full_name(each))
        )
        return min(
            skills, key=lambda each: fold_name(each["name"]) != fold_name(name), default=None
        )

    def identify_skill(self, text: str) -> tuple[str, IndexedSkill | None]:
        """Resolve a name, command or path to a name for the flows file and the installed skill."""
        if os.path.exists(path := os.path.expanduser(text)) and ("/" in text[1:] or "." in text):
            real_path = os.path.realpath(path)
            for skill in self.skills:
                skill_path = os.path.realpath(skill["path"])
                if real_path in (skill_path, os.path.dirname(skill_path)):
                    return skill["name"], skill
            directory, name = os.path.split(real_path)
            is_entry = name.lower() in ("skill.md", "skill.yaml", "skill.yml")
            return os.path.splitext(os.path.basename(directory) if is_entry else name)[0], None
        mentions = parse_mentions(text)
        name = mentions[0].name if len(mentions) == 1 and not mentions[0].remark else text.strip()
        installed = self.find_skill(name)
        return installed["name"] if installed else name, installed

    @cached_property
    def matches(self) -> list[Match]:
        profile, self.warnings = read_profile(self.project)
        if not any(profile):
            self.warnings.append(
                f"there is nothing to match against: no {self.project.get_path('PROJECT.md')}, "
                "roadmap or dependency file"
            )
        matches = match_project(self.project.discovery.tables(), profile)
        return [{**match, "name": self._names[match["name"]]} for match in matches]

    def find_match(self, name: str) -> Match | None:
        return next((match for match in self.matches if match["name"] == name), None)

    def list_rejected(self) -> list[str]:
        """Return the names of the matches that the user has rejected."""
        names = self._resolve_names(rejection.name for rejection in self.flows.rejections)
        return [match["name"] for match in self.matches if match["name"] in names]

    def list_suggestions(self) -> list[Match]:
        """Return the matches that the user has neither accepted nor rejected."""
        decided = self._resolve_names(self.flows.list_skill_names()).union(self.list_rejected())
        return [match for match in self.matches if match["name"] not in decided]

    def _resolve_names(self, names: Iterable[str]) -> set[str]:
        return {skill["name"] for skill in map(self.find_skill, names) if skill}

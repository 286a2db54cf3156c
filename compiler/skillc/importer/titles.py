"""Classifies the text of headings and list items: step numbers, titles and workflow terms."""

import re
from dataclasses import dataclass

MAX_TITLE_LENGTH = 80
_STEP_WORDS = (
    "step|phase|stage|schritt|[eé]tap[ea]|pass?o|fase|stap|krok|шаг|этап|步骤|步驟|阶段|階段"
    "|ステップ|フェーズ|手順|단계"
)
_NUMBER = r"(?P<number>\d{1,4}(?:\.\d{1,4})*)(?P<letter>[a-z](?![^\W_]))?"
_SEPARATOR = r"(?:\s*(?:of|/)\s*\d+)?[\s*_`]*(?:[:：.、)\]|·—–-]+\s*)?"
_NUMBERED_TITLES = [
    re.compile(pattern + _SEPARATOR + r"(?P<title>.*)", re.IGNORECASE)
    for pattern in (
        rf"(?:\d[\d.]*\s+)?(?P<word>{_STEP_WORDS}|part|task|pass|round)\s*#?{_NUMBER}(?!\d)",
        rf"第?\s*{_NUMBER}\s*(?P<word>步|阶段|階段|단계)",
        rf"(?P<word>){_NUMBER}(?=[\s:.、)\ufe0f])[\ufe0f\u20e3]*",
    )
]
# These words also number the parts of a reference, so they are no evidence of a workflow.
_AMBIGUOUS_WORDS = ("", "part", "task", "pass", "round")
_DECORATION = re.compile(r"^[\W_]+")
_EMPHASIS = re.compile(r"\*\*|(?<!\w)__|__(?!\w)")
_BOLD_PREFIX = re.compile(r"[^\w*]*(\*\*|__)(.+?)\1")
_INLINE_LINK = re.compile(r"\[([^\[\]]+)\]\([^()]*\)")

WORKFLOW_HEADING = re.compile(
    r"(?i)\b(?:work ?flow|process|procedure|steps|step.by.step|phases|protocol|algorithm|runbook"
    r"|playbook|pipeline|sequence|loop|flow|cycle|methodology)\b(?! (?:diagram|chart|file)s?\b)"
    r"|流程|步骤|手順"
)
# These introduce either steps or rules, so the items decide.
TASK_HEADING = re.compile(
    r"(?i)\b(?:instructions?|execution|tasks?|approach|method|usage|how to|how it works|actions"
    r"|what to do|your job|mission|quick ?start|getting started|implementation|outline|plan"
    r"|what (?:it|this \w+) does)\b"
)
EXAMPLE_HEADING = re.compile(r"(?i)^\W*(?:\w+ )?(?:example|sample|template)s?\b")
REFERENCE_HEADING = re.compile(
    r"(?i)\b(?:principles?|rules?|guidelines?|practices|tips|pitfalls|mistakes|gotchas|patterns"
    r"|examples?|samples?|templates?|references?|resources|notes|concepts|frameworks|features"
    r"|capabilities|troubleshooting|faq|questions|options|criteria|requirements|constraints"
    r"|prerequisites|when to|use cases|types|categories|strategies|techniques|issues|format"
    r"|contents|standards|conventions|limitations|considerations|style|scenarios|modes|commands)\b"
)
WORKFLOW_LEAD_IN = re.compile(
    r"(?i)\b(?:(?:these|following|the) (?:\w+ )?steps|in (?:this )?(?:order|sequence)|steps\W*$"
    r"|(?:this|following) (?:\w+ )?(?:process|workflow|procedure)|do the following)"
)

# Verbs that start an action. Those that usually start a rule (use, keep, prefer) are left out.
_ACTION_VERBS = frozenset(
    """
    act adapt add address adjust agree analyse analyze annotate announce answer append apply archive
    ask assemble assess assign attach audit authenticate author await brainstorm break build
    calculate call capture categorize change check choose clarify classify clean click clone close
    collect combine commit compare compile complete compose compute conduct configure confirm
    connect construct continue convert copy count create debug decide declare decompose define
    delegate delete deliver deploy derive describe design detect determine diagnose discover
    dispatch display divide do document download draft draw edit emit enable ensure enter enumerate
    establish estimate evaluate examine execute expand explain explore export extract fetch file
    fill filter finalize find finish fix flag format frame gather generate get give go group hand
    identify implement import infer initialize insert inspect install integrate interview inventory
    investigate invoke isolate iterate launch list listen load locate log look make map mark match
    measure merge migrate modify monitor move name navigate normalize note notify obtain offer open
    optimize organize outline output package parse perform pick place plan post prepare present
    preview print prioritize proceed process produce propose prove provide publish pull push query
    rank read rebuild recommend record reduce refactor refine register release remove rename render
    repeat replace report reproduce request rerun research resolve respond restart restore retrieve
    return review revise rewrite run save scaffold scan scope score search see select send separate
    set setup share ship show sketch sort spawn specify split stage start state stop store structure
    submit suggest summarise summarize survey switch sync synthesize tag take tell test trace track
    transform translate triage trigger understand update upgrade upload validate verify visualize
    wait walk watch wire wrap write
    """.split()
)
_LEADING_CLAUSE = re.compile(
    r"(?:first|then|next|finally|now|\w+ly)\b,? |(?:if|when|once|after|before|for|based)\b[^,]*, "
)


@dataclass(frozen=True, slots=True)
class NumberedTitle:
    """`Step 2b: Test` has the `word` "step", the `number` (2,), the `letter` "b" and a `title`."""

    word: str
    number: tuple[int, ...]
    letter: str
    title: str

    @property
    def names_step(self) -> bool:
        return self.word not in _AMBIGUOUS_WORDS


def parse_numbered_title(text: str) -> NumberedTitle | None:
    """Parse the first line of a heading or label, or return None if it has no number."""
    line = _DECORATION.sub("", text.partition("\n")[0])
    match = next(filter(None, (pattern.match(line) for pattern in _NUMBERED_TITLES)), None)
    if match is None:
        return None
    number = tuple(map(int, match["number"].split(".")))
    title = remove_markup(match["title"]) or remove_markup(line)
    return NumberedTitle(match["word"].lower(), number, (match["letter"] or "").lower(), title)


def remove_markup(text: str) -> str:
    return " ".join(_EMPHASIS.sub("", _INLINE_LINK.sub(r"\1", text)).split()).strip("*: ")


def extract_title(paragraph: str) -> str:
    """Return the bold text that starts `paragraph`, or else its first clause."""
    if bold := _BOLD_PREFIX.match(paragraph):
        text = bold[2]
    else:
        text = re.split(r"[.:;](?:\s|$)| [—–-] ", paragraph, maxsplit=1)[0]
    title = remove_markup(text).rstrip(".")
    return title if len(title) <= MAX_TITLE_LENGTH else title[:MAX_TITLE_LENGTH].rsplit(" ", 1)[0]


def is_action(text: str) -> bool:
    """Whether `text` starts with an imperative verb, perhaps after a condition or a label."""
    plain = _DECORATION.sub("", remove_markup(text[:200]).lower())
    clause = _LEADING_CLAUSE.match(plain)
    for candidate in (plain, plain[clause.end() :] if clause else ""):
        if (word := re.match(r"(?:re-)?([a-z]+)(?![\w-])", candidate)) and word[1] in _ACTION_VERBS:
            return True
    return False

"""The arguments and options that several commands share, or that hooks have to recognise."""

from .command import Argument, Option, create_choice_parser, parse_count

SKILL = Argument("skill", "a skill's name, directory or skill.yaml, or a built package")
OPTIONAL_SKILL = Argument(
    "skill", "a skill's name or directory (default: here, or the one in ./skills)", "?"
)
SKILLS = Argument("skills", "skills, or directories of skills (default: here, or ./skills)", "*")
JOB_ACTIONS = ("list", "switch", "archive", "upgrade")

JOB = Option("--job -j --run --run-id", "a job's name or run id (default: the active one)", "JOB")
WORKSPACE = Option(
    "--workspace", "the directory that contains .skillc (default: nearest upward)", "DIR"
)
STORE = Option("--store", "keep runs in PostgreSQL (default: $SKILLC_STORE)", "URL")
RUN_OPTIONS = (JOB, WORKSPACE, STORE)

PAYLOAD = Option("--payload", "a JSON object, @FILE, or - for standard input", "JSON")
IDEMPOTENCY_KEY = Option("--idempotency-key", "a repeat with the same key does nothing", "KEY")
EXPECT_SEQ = Option(
    "--expect-seq --view-seq",
    "refuse if the run has moved since the view with this seq; give --job RUN_ID too",
    "N",
    convert=parse_count,
)
PARENT = Option("--parent", "start from the context of this job", "JOB")
FEEDBACK = Option("--feedback", "the person's comments", "TEXT")
GATE_STATE = Option("--state", "the human gate to answer, if several regions have one", "STATE")
REASON = Option("--reason", "the reason to record in the log", "TEXT")
LIMIT = Option("--limit", "list only the newest N", "N", convert=parse_count)
STATE_MAP = Option(
    "--map", "upgrade: where a renamed or removed state goes", "OLD=NEW", repeat=True
)
OUTPUT = Option(
    "--output",
    "for Reactive Skills compatibility: compact-v1 means --json",
    "FORMAT",
    convert=create_choice_parser("legacy", "compact-v1"),
)
EVIDENCE = Option("--evidence", "a Reactive Skills option that is refused", "JSON")

# The options that each action of `flows` takes. The first is the dialogue.
FLOWS_ACTIONS = {
    "": "skills",
    "suggest": "skills",
    "add": "work_type priority trigger phase reason skills",
    "reject": "reason skills",
    "list": "",
    "audit": "skills",
    "plan": "write",
    "apply": "",
    "unify": "log since store",
}
WORK_TYPES = ("design", "backend", "frontend", "testing", "devops", "content", "security", "other")
FLOWS_OPTIONS = [
    Option("--work-type", f"add: one of {', '.join(WORK_TYPES)}", "TYPE", choices=WORK_TYPES),
    Option(
        "--priority",
        "add: required, recommended (the default) or optional",
        "PRIORITY",
        choices=("required", "recommended", "optional"),
    ),
    Option(
        "--trigger",
        "add: always (the default), phase-specific or manual",
        "TRIGGER",
        choices=("always", "phase-specific", "manual"),
    ),
    Option("--phase", "add: the phase that needs the skill, by number or name", "PHASE"),
    Option("--reason", "add, reject: the reason to record in the history", "TEXT"),
    Option("--write", "plan: put the section into the plan"),
    Option("--log", "unify: a transcript or log to read too", "FILE", repeat=True),
    Option("--since", "unify: count use from this ISO time (default: the plan's)", "TIME"),
    STORE,
    Option("--skills", "a directory of skills (default: where harnesses look)", "DIR", repeat=True),
]

# The flags that take a value, in the commands that drive a run. Hooks parse those commands.
VALUE_FLAGS = frozenset(
    flag
    for option in (*globals().values(), *FLOWS_OPTIONS)
    if isinstance(option, Option) and option.metavar
    for flag in option.flags
)

"""The shell splitter finds every program that bash runs, and every file that bash writes."""

import shutil
import subprocess

import pytest

from fuzzing import mutate_text, run_fuzzer
from skillc_cli.harnesses.hooks.shell import KEYWORDS, UNKNOWN_COMMAND, split_commands

BASH = shutil.which("bash")
# No program is on PATH, so bash only reports each name. FUNCNEST bounds accidental recursion.
PRELUDE = 'PATH=$PWD; FUNCNEST=4; command_not_found_handle() { printf "%s\\0" "$1" >&9; }; exec 9>&1 >&2\n'
LINES = [
    "aa 'x; bb' \"y $(cc z)\" | dd > out && ee || ff",
    "aa <<EOF > out\ntext $(bb) `cc`\nEOF\ndd",
    "aa \"$(bb <<'EOF'\nit's (text)\nEOF\n)\"; cc",
    "aa <<-\\EOF 2>&1\n\t$(bb)\n\tEOF\ncc >> log",
    "v=1 aa $((1 + $(bb)2)) ${v:-$(cc)} $'a\\'b' # dd\nee",
    "(aa; bb) | { cc; dd; } > out & ee <(ff) &> log",
    "if aa; then bb; else cc; fi; for v in 1 2; do dd $v; done",
    "case x in x) aa;; *) bb;; esac; ((1 << 2)); cc <<< `dd`",
    "[[ -n $(aa) && a < b ]] && bb \\\n cc >| out; ! time dd",
]
FRAGMENTS = "$( $(( )) ${ $' $\" $[ << <<- <<< >& >| <> ;; && || EOF gg function coproc".split()
# Without "/", "." and "~", a redirection stays in the test's directory.
CHARACTERS = "{}[]()<>\"'`\\#&*!|?:;,=+-$ \n\té"


@pytest.mark.needs(BASH, "bash")
def test_mutated_lines_hide_no_command_or_output_file(tmp_path):
    def create_line(rng):
        return mutate_text(rng, rng.choice(LINES), FRAGMENTS, CHARACTERS)

    def compare_with_bash(line):
        """Return False if the splitter reports that it cannot know every name."""
        commands = split_commands(line, str(tmp_path))
        programs = {
            word for command in commands for word in command.words[len(command.assignments) :][:1]
        }
        output_files = {path for command in commands for path in command.output_files}
        if any(character in name for name in programs | output_files for character in "$*?[{/\\"):
            return False
        result = subprocess.run(
            [BASH, "-c", PRELUDE + line],
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        written_files = {path.name for path in tmp_path.iterdir()}
        for name in written_files:
            (tmp_path / name).unlink()
        # bash also tries to run a quoted keyword or assignment, and an empty coprocess's name.
        names = {name for name in result.stdout.decode().split("\0")[:-1] if "=" not in name}
        assert names <= programs | KEYWORDS | {"COPROC"}
        assert written_files <= output_files
        return True

    run_fuzzer("shell", create_line, compare_with_bash)


@pytest.mark.parametrize(
    ("line", "programs"),
    [
        ("diff <(sort a) b", ["sort", "diff"]),
        ("make > >(cat) all", ["cat", "make"]),
        ("cat <(ls)#; rm a", ["ls", "cat", "rm"]),
        ("cat <<E $(ls\nrm a)\ntext\nE", ["ls", "rm", "cat"]),
        ("echo $(cat <<E\nE); rm a\nE\n)", ["cat", UNKNOWN_COMMAND, "echo"]),
        ("cat <<E\\\nE\n$(rm a)\nEE", ["cat", "rm"]),
        ("echo $((ls)#); rm a", ["ls", UNKNOWN_COMMAND, UNKNOWN_COMMAND, "echo"]),
        ("echo `ls '`; rm a", [UNKNOWN_COMMAND, "ls", "echo"]),
        ("coproc rm a", ["rm"]),
        ("echo $((# $(rm a)))", [UNKNOWN_COMMAND, "rm", "echo"]),
    ],
)
def test_substitutions_neither_hide_nor_invent_a_command(line, programs):
    commands = split_commands(line, "/")
    assert [command.words[0] for command in commands] == programs
    assert not any(command.output_files for command in commands)


@pytest.mark.parametrize(
    ("opening", "closing"), [("( ", ")"), ("$(", ")"), ("$((", "))"), ("<(", ")")]
)
def test_nesting_past_the_limit_is_an_unknown_command(opening, closing):
    commands = split_commands(opening * 2000 + "a" + closing * 2000, "/")
    assert [UNKNOWN_COMMAND] in [command.words for command in commands]

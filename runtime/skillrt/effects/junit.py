"""Counts the tests in a JUnit XML report as the runner's own summary does."""

import re
from collections import Counter
from xml.etree.ElementTree import Comment, Element, TreeBuilder, XMLParser, fromstring

OUTCOMES = ("passed", "failures", "errors", "skipped")
SUITE_TAGS = ("testsuite", "testsuites")
# The outcomes that GoogleTest and CTest give as a `status` or `result` attribute.
STATUS_OUTCOMES = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "suppressed"), "skipped"),
    **dict.fromkeys(("fail", "failed"), "failures"),
}
# Runners copy captured output into the report, although XML 1.0 forbids these characters.
FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
CHARACTER_REFERENCE = re.compile(r"&#(?:x[0-9a-fA-F]+|[0-9]+);")
NODE_SUMMARY_LINE = re.compile(r"\s*(tests|pass|fail|cancelled|skipped|todo) (\d+)\s*")


def read_junit(content: bytes) -> dict[str, int]:
    """Return `tests`, and the number of each of `OUTCOMES`. Raise `ValueError` or `SyntaxError`."""
    root = _parse_xml(content)
    if _get_tag(root) not in SUITE_TAGS:
        raise ValueError(f"it is not a JUnit report: it begins with <{_get_tag(root)}>")
    counts = _read_node_summary(root) or _count_suite(root)
    return {"tests": counts.total(), **{outcome: counts[outcome] for outcome in OUTCOMES}}


def _parse_xml(content: bytes) -> Element:
    # Only the markup is counted, so text that is not valid UTF-8 does no harm.
    is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    text = FORBIDDEN_CHARACTER.sub("", text)
    text = CHARACTER_REFERENCE.sub(lambda match: f"&amp;{match[0][1:]}", text)
    return fromstring(text.strip(), XMLParser(target=TreeBuilder(insert_comments=True)))


def _get_tag(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _read_node_summary(root: Element) -> Counter[str] | None:
    """Node's runner appends its summary as comments. Its elements cannot give the same counts,
    since an empty suite is written as a test case, and a test with subtests as a suite.
    """
    comments = (child.text or "" for child in root if child.tag is Comment)  # type: ignore[comparison-overlap]
    matches = filter(None, map(NODE_SUMMARY_LINE.fullmatch, comments))
    summary = {match[1]: int(match[2]) for match in matches}
    if len(summary) < 6:
        return None
    return Counter(
        passed=summary["pass"],
        failures=summary["fail"],
        errors=summary["cancelled"],
        skipped=summary["skipped"] + summary["todo"],
    )


def _classify_case(case: Element) -> str:
    """Surefire's `flakyFailure` and `rerunFailure` describe earlier attempts, and do not count."""
    children = {_get_tag(child): child for child in case}
    if "skipped" in children and children["skipped"].get("type") == "todo":
        return "skipped"
    for tag, outcome in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
        if tag in children:
            return outcome
    statuses = (case.get(name, "").lower() for name in ("status", "result"))
    return next(filter(None, map(STATUS_OUTCOMES.get, statuses)), "passed")


def _count_suite(suite: Element) -> Counter[str]:
    cases = [child for child in suite if _get_tag(child) == "testcase"]
    suites = [child for child in suite if _get_tag(child) in SUITE_TAGS]
    header = {
        name: int(suite.get(name) or 0)
        for name in ("tests", "failures", "errors", "skipped", "disabled")
    }
    if min(header.values()) < 0:
        raise ValueError(f"<{_get_tag(suite)}> has a negative count")
    if not cases and not suites:
        skipped_count = header["skipped"] + header["disabled"]
        counts = Counter(failures=header["failures"], errors=header["errors"])
        counts["skipped"] = skipped_count
        counts["passed"] = max(0, header["tests"] - counts.total())
        return counts
    if suite.get("name") == "pytest":
        cases = _drop_rerun_attempts(cases)
    counts = sum(map(_count_suite, suites), Counter(map(_classify_case, cases)))
    # A header may count failures that no case shows, such as those of a fixture or a subtest.
    # Mocha calls its failures errors there, so only the sum is compared.
    flaky_count = sum(
        _classify_case(case) == "passed" and any(_get_tag(e).startswith("flaky") for e in case)
        for case in suite.iter()
        if _get_tag(case) == "testcase"
    )
    unlisted_count = header["failures"] + header["errors"] - flaky_count
    unlisted_count -= counts["failures"] + counts["errors"]
    for outcome in ("errors", "failures"):
        extra_count = max(0, min(unlisted_count, header[outcome] - counts[outcome]))
        counts[outcome] += extra_count
        unlisted_count -= extra_count
    return counts


def _drop_rerun_attempts(cases: list[Element]) -> list[Element]:
    """pytest-rerunfailures writes each failed attempt as if it had passed, before the last one.

    Other runners allow two tests of one name, but pytest does not.
    """
    last_cases = {(case.get("classname"), case.get("name")): case for case in cases}
    return [
        case
        for case in cases
        if last_cases[case.get("classname"), case.get("name")] is case
        or _classify_case(case) != "passed"
    ]

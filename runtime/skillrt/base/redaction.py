"""Masks secrets, which are store passwords and credentials in the environment, in logged data."""

import binascii
import json
import os
import re
from collections.abc import Iterator

from .json_types import JsonObject, JsonValue

MASK = "***"
MASKED_NOTICE = f"The payload held a secret from the environment, which was replaced by {MASK}."
# A shorter value of a variable would match ordinary output too often.
MIN_SECRET_LENGTH = 6
# Test runners abbreviate long values, so a prefix or suffix of this length is masked too.
MIN_FRAGMENT_LENGTH = 12
# Compiling a regular expression would take a tenth of `emit`'s time, so names are matched by their
# words, and a pattern is used only on a value that has its literal part.
SECRET_WORDS = frozenset("KEY PASS PAT AUTH AUTHORIZATION COOKIE JWT DSN WEBHOOK".split())
SECRET_WORD_SUFFIXES = (
    *("TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL"),
    *("CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY"),
)
# A variable whose name ends in one of these says where a secret is, or describes it.
METADATA_WORDS = frozenset("FILE PATH DIR SOCK NAME USER USERNAME TYPE MODE ENABLED HOST".split())
TOKEN_PREFIXES = ("gh", "github_pat_", "glpat-", "sk-", "xox", "AKIA")
TOKEN = r"(gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|AKIA)[\w-]{16,}"
EMBEDDED_PASSWORD = r"(?i)://[^\s:/@]*:([^\s/]+)@|\b(?:password|pwd)=([^\s;&]+)"
# Importing `urllib.parse` for these two would add a fifth to the start-up time of `emit`.
URL_UNSAFE_BYTE, PERCENT_ESCAPES = rb"[^\w.~-]", r"(?:%[0-9a-fA-F]{2})+"
# The members of a result that hold a program's output. The others are the runtime's own words,
# which a short password may happen to be part of.
OUTPUT_FIELDS = ("error", "output", "reason", "facts", "changes", "observation", "attempts")
# The passwords of the stores that this process has opened.
store_passwords: list[str] = []
# The secrets that `redact_input` last used, and the `sources` that they came from.
_input_secrets: JsonObject = {}
SCALAR_TYPES = frozenset({int, float, bool, type(None)})


def register_password(password: str | None) -> None:
    """Mask `password` from now on, whatever its length."""
    if password and password not in store_passwords:
        store_passwords.append(password)


def _decode_escapes(match: re.Match[str]) -> str:
    return bytes.fromhex(match[0].replace("%", "")).decode(errors="replace")


def is_secret_name(name: str) -> bool:
    """Whether the variable or option `name` holds a secret, or else says something about one."""
    words = name.upper().split("_")
    is_password = len(words) > 1 and words[-1] == "PWD"
    return is_password or any(
        word in SECRET_WORDS or word.endswith(SECRET_WORD_SUFFIXES) for word in words
    )


def is_token(text: str) -> bool:
    """Whether `text` is a credential in a well-known format."""
    return text.startswith(TOKEN_PREFIXES) and re.fullmatch(TOKEN, text) is not None


def _iter_environment_secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        value = value.strip()
        is_named = is_secret_name(name) and name.upper().rpartition("_")[2] not in METADATA_WORDS
        if (is_named and not (os.path.isabs(value) and os.path.exists(value))) or is_token(value):
            yield value
            yield from (line.strip() for line in value.splitlines() if len(line) > 16)
            yield from [value.partition(" ")[2]] if value.startswith(("Bearer ", "Basic ")) else ()
        may_embed = "@" in value or "password=" in value.lower() or "pwd=" in value.lower()
        for match in re.finditer(EMBEDDED_PASSWORD, value) if may_embed else ():
            password = match[1] or match[2]
            yield from (password, re.sub(PERCENT_ESCAPES, _decode_escapes, password))


def get_secrets() -> set[str]:
    """Return every secret as it is, and URL-encoded, JSON-escaped, Python-escaped and in Base64."""
    secrets = {each for each in _iter_environment_secrets() if len(each) >= MIN_SECRET_LENGTH}
    encodings = set()
    for secret in {*secrets, *store_passwords}:
        raw = os.fsencode(secret)
        encodings |= {
            secret,
            re.sub(URL_UNSAFE_BYTE, lambda match: b"%%%02X" % match[0][0], raw).decode(),
            json.dumps(secret)[1:-1],
            repr(secret)[1:-1],
        }
        if len(raw) >= MIN_SECRET_LENGTH:
            # Without the last group, which depends on the bytes that follow.
            encodings.add(binascii.b2a_base64(raw[: len(raw) // 3 * 3], newline=False).decode())
    return encodings


def find_tokens(text: str) -> set[str]:
    """Return the credentials in `text` that have a well-known format, wherever they came from."""
    matches = re.finditer(r"(?<![\w-])" + TOKEN, text)
    # A long run of letters and digits tells a token from a name such as `sk-learn-pipeline-tests`.
    return {match[0] for match in matches if re.search(r"[^\W_]{16}", match[0])}


def _iter_prefix_spans(text: str, secret: str) -> Iterator[tuple[int, int]]:
    # The start of a URL is no secret, and occurs in ordinary output.
    is_url = "://" in secret or "//:" in secret
    anchor = secret if is_url else secret[:MIN_FRAGMENT_LENGTH]
    start = text.find(anchor)
    while start >= 0:
        length = len(anchor)
        while length < len(secret) and text.startswith(secret[length], start + length):
            length += 1
        yield start, start + length
        start = text.find(anchor, start + 1)


def redact_text(text: str, secrets: set[str], start: int = 0) -> str:
    """Return `text[start:]` with `secrets` masked, including one that begins before `start`."""
    spans: list[tuple[int, int]] = []
    for secret in secrets:
        if secret[:MIN_FRAGMENT_LENGTH] in text or secret[-MIN_FRAGMENT_LENGTH:] in text:
            spans += _iter_prefix_spans(text, secret)
            suffixes = _iter_prefix_spans(text[::-1], secret[::-1])
            spans += ((len(text) - end, len(text) - begin) for begin, end in suffixes)
    if not spans:
        return text[start:]
    parts: list[str] = []
    for begin, end in sorted(spans):
        if end > start:
            if begin >= start or not parts:
                parts += [text[start:begin], MASK]
            start = end
    return "".join([*parts, text[start:]])


def redact_value(value: JsonValue, secrets: set[str] | None = None) -> JsonValue:
    """Return JSON data with secrets masked in its strings, and in keys that are no plain words."""
    secrets = get_secrets() if secrets is None else secrets
    if not secrets:
        return value
    if isinstance(value, str):
        return redact_text(value, secrets)
    if isinstance(value, list):
        return [redact_value(item, secrets) for item in value]
    if isinstance(value, dict):
        # A short password could be part of a key that a guard reads, such as `exit_code`.
        keys = (k if len(k) < MIN_FRAGMENT_LENGTH else redact_text(k, secrets) for k in value)
        return dict(zip(keys, redact_value(list(value.values()), secrets), strict=True))
    return value


def redact_input(value: JsonValue) -> JsonValue:
    """Return a sender's JSON `value` with secrets masked.

    A store password shorter than `MIN_SECRET_LENGTH` is exempt: it would corrupt ordinary data.
    """
    if type(value) is dict:
        for key, item in value.items():
            if type(item) not in SCALAR_TYPES or len(key) >= MIN_FRAGMENT_LENGTH:
                break
        else:
            return value
    # Comparing the raw variables is many times as fast as decoding them through `os.environ`.
    variables = vars(os.environ)["_data"]
    sources = [*variables, *variables.values(), *store_passwords]
    if _input_secrets.get("sources") != sources:
        secrets = {secret for secret in get_secrets() if len(secret) >= MIN_SECRET_LENGTH}
        _input_secrets.update(secrets=secrets, sources=sources)
    return redact_value(value, _input_secrets["secrets"])


def redact_result(result: JsonObject) -> JsonObject:
    """Return a gate's result with secrets masked in the fields that hold a program's output."""
    text = json.dumps([result.get(key) for key in OUTPUT_FIELDS], ensure_ascii=False)
    secrets = get_secrets() | find_tokens(re.sub(r"\\.", " ", text))
    return {
        key: redact_value(value, secrets) if key in OUTPUT_FIELDS else value
        for key, value in result.items()
    }

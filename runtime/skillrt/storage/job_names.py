"""Job names, which are compared exactly, and the directory names that are derived from them."""

from ..base.errors import SkillError

MAX_SLUG_LENGTH = 80
MAX_NAME_LENGTH = 400


def _compose(text: str) -> str:
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


def to_slug(name: str) -> str:
    """Lower-case letters and digits joined by hyphens. Version 0.1 stored only this of a name."""
    if name.isascii():
        kept = (char if char.isalnum() else " " for char in name.lower())
    else:
        from unicodedata import category

        # Marks are kept: in many scripts they are the vowels.
        kept = (char if category(char)[0] in "LMN" else " " for char in _compose(name.lower()))
    return "-".join("".join(kept).split())


def parse_job_name(text: object) -> str:
    """Validate `text` and return it in NFC, so that two encodings of one letter are equal."""
    if not isinstance(text, str):
        raise SkillError(f"a job's name must be text, not {type(text).__name__}")
    shown = repr(text if len(text) <= MAX_SLUG_LENGTH else text[:MAX_SLUG_LENGTH] + "...")
    slug = to_slug(text[:MAX_NAME_LENGTH])
    if not 0 < len(slug) <= MAX_SLUG_LENGTH or len(slug.encode()) > 255:
        raise SkillError(
            f"a job's name needs 1 to {MAX_SLUG_LENGTH} letters or digits, got {shown}"
        )
    if len(text) > MAX_NAME_LENGTH:
        raise SkillError(f"a job's name has at most {MAX_NAME_LENGTH} characters, got {shown}")
    if any(char < " " or "\ud800" <= char <= "\udfff" for char in text):
        raise SkillError(f"a job's name cannot hold control characters or invalid UTF-8: {shown}")
    return _compose(text)


def to_directory_name(name: str) -> str:
    """A path segment that no other name maps to, even on a case-insensitive file system."""
    slug = to_slug(name)
    if slug == name == name.casefold():
        return name
    from hashlib import sha256

    # No slug contains an underscore.
    return f"{slug[:40]}_{sha256(name.encode()).hexdigest()[:24]}"

"""A seeded mutation fuzzer for the parsers. `scripts/fuzz` runs it for longer, with new seeds."""

import itertools
import os
import random
import re
import time

ROUND_COUNT = 200
DURATION_SECONDS = float(os.environ.get("SKILLC_TEST_FUZZ_SECONDS", "0"))
SEED = os.environ.get("SKILLC_TEST_FUZZ_SEED", "")
CHARACTERS = "{}[]()<>\"'`\\/#^&*!|?:;,.=+-@~% \n\té😀\0"


def mutate_text(rng, text, fragments, characters=CHARACTERS):
    """Return `text` with a few tokens deleted, or replaced by its own, `fragments` or `characters`."""
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        index = rng.randrange(len(tokens))
        replacement = rng.choice(rng.choice([characters, tokens, fragments]))
        tokens[index : index + rng.choice([0, 1, 1, 3])] = [rng.choice([replacement] * 2 + [""])]
    return "".join(tokens)


def run_fuzzer(name, create_input, check_input):
    """Call `check_input(create_input(rng))`, which returns whether the parser accepted the input."""
    rng, deadline = random.Random(name + SEED), time.monotonic() + DURATION_SECONDS
    accepted_count = 0
    for input_count in itertools.count(1):
        value = create_input(rng)
        try:
            accepted_count += check_input(value)
        except Exception as error:
            error.add_note(f"The input was {value!r}")
            raise
        if input_count >= ROUND_COUNT and time.monotonic() >= deadline:
            break
    print(f"{name}: {input_count:,} inputs, {accepted_count:,} accepted")
    assert 0 < accepted_count < input_count

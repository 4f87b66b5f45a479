"""Seeded changes to a file, for the readers that are written in Python.

INGOT_MUTATIONS=N makes N times as many.
"""

import json
import os
import random

TELLING_VALUES = [None, True, 0, -1, 1, 0.5, 1e308, float("nan"), 2**31, 2**64, 10**400, "", "x", "\ud800"]
TELLING_VALUES += [[], [None], [[1]], ["x"], [-1], [2**40], [{}], {}, {"x": None}, {"content": 1}]


def generators(count):
    return map(random.Random, range(count * int(os.environ.get("INGOT_MUTATIONS", "1"))))


def changed_bytes(content, count):
    """Each is cut short, or has a few bytes replaced, added or left out."""
    for generator in generators(count):
        changed = bytearray(content)
        # Most formats keep their structure near the start.
        place = generator.randrange(min(len(content), generator.choice([64, len(content)])))
        length = generator.choice([1, 1, 2, 4])
        patch = generator.choice([generator.randbytes(length), b"\xff" * length, bytes(length)])
        end = generator.choice([place + length] * 6 + [place, place + 8, len(content)])
        changed[place:end] = patch
        yield bytes(changed)


def members_of(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [(value, key) for key in keys]


def changed_json(content, count):
    """Each has one value replaced, at any depth."""
    for generator in generators(count):
        parent, key = generator.choice(members_of(whole := json.loads(content)))
        while members_of(parent[key]) and generator.random() < 0.6:
            parent, key = generator.choice(members_of(parent[key]))
        parent[key] = generator.choice(TELLING_VALUES)
        yield json.dumps(whole).encode()

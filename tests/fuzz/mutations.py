"""Small changes to valid input, which get further into a parser than noise does."""

import copy
import math
import re

EDGES = [0, 1, -1, 2, 7, 8, 63, 64, 65, 255, 256, 511, 512, 65535, 65536, 1 << 17, 1 << 24]
EDGES += [(1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 63, 1 << 64, 10**30]
ODDITIES = [None, True, False, "", "x", "\0", "\ud800", "0x", "-0x1", "0x" + "f" * 40, [], {}, [[]]]
ODDITIES += [0.5, 1e-320, 1e308, math.inf, math.nan]


def mutated_bytes(rng, data, head=64):
    """Half of the changes fall in the first `head` bytes, where the lengths and kinds are."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(min(len(data), rng.choice([head, len(data)])) + 1)
        width = rng.choice([1, 1, 2, 4, 8])
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                data[at:at] = rng.randbytes(width)
            case 2 | 3:
                data[at : at + width] = rng.randbytes(width)
            case _:
                edge = rng.choice(EDGES) % 256**width
                data[at : at + width] = edge.to_bytes(width, rng.choice(["big", "little"]))
    return bytes(data)


def mutated_tree(rng, tree, extra=()):
    """Of JSON or TOML. A value gives way to an odd one, or to another that the same key has."""
    tree = copy.deepcopy(tree)
    for _ in range(rng.choice([1, 1, 2, 3])):
        if not (places := list(_places(tree))):
            break
        parent, key = rng.choice(places)
        match rng.randrange(6):
            case 0:
                del parent[key]
            case 1 | 2:
                kin = [other[name] for other, name in places if name == key]
                parent[key] = copy.deepcopy(rng.choice(kin))
            case 3 | 4 if isinstance(parent[key], int | float):
                parent[key] = rng.choice(EDGES)
            case _:
                parent[key] = copy.deepcopy(rng.choice([*EDGES, *ODDITIES, *extra]))
    return tree


def mutated_words(rng, text):
    words = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        edge, character = rng.choice(EDGES), chr(rng.randrange(0x3000))
        choices = ["", rng.choice(words), rng.choice(words), str(edge), hex(edge), character]
        words[rng.randrange(len(words))] = rng.choice(choices)
    if rng.random() < 0.2:  # Long repeats find deep recursion, and patterns that backtrack.
        at = rng.randrange(len(words))
        words[at] = "".join(words[at : at + rng.randint(1, 4)])[:20] * 5000
    return "".join(words)


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])

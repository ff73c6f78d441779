"""Python values of every form, few of which are good for anything."""

import datetime
import decimal
import fractions
import math

import numpy as np
import pandas as pd

import sigma
from sigma.language import parse_percepts

OTHER = sigma.parse("""TYPE n = 1..900  TYPE r = [-50, 50)  TYPE s = {x, y}
PREDICATE Edge(from:n to:n) PREDICATE Hue(value:n%) PREDICATE Near(a:n b:n) PREDICATE Alien() PREDICATE Size(value:r%)
PREDICATE Flag() signal PREDICATE Paint(at:n value:s%) PREDICATE Word(value:r%) PREDICATE Kept(value:s%)""")
FOREIGN = [
    parse_percepts(text, OTHER)
    for text in (
        "Edge(from:800 to:2)",
        "Edge(from:2..700 to:2)",
        "Hue(value:700)",
        "Hue(value:5..9)",
        "Near(a:1 b:1)",
        "Alien()",
        "Size(value:-20)",
        "Size(value:[-9,40))",
        "Flag() = -7",
        "Paint(at:1 value:x)",
        "Word(value:[1,2))",
        "Kept(value:x)",
    )
]
ENDLESS = []
ENDLESS.append(ENDLESS)
PLAIN = [None, True, False, 0, 1, 2, 3, 0.5, 3.0, "red", "blue", "the", "new", "2"]
ODD = [
    *(-1, 4, 2**63, 10**400, -0.0, 1e308, 5e-324, math.nan, math.inf, -math.inf, 1j, "", " ", "...", "\0", "\ud800"),
    *(b"red", bytearray(b"1"), object(), len, Ellipsis, slice(1, 2), slice("a", None), range(1, 3), range(10**18)),
    *(decimal.Decimal("NaN"), decimal.Decimal(1), fractions.Fraction(1, 2), datetime.date(2000, 1, 1), pd.NA, pd.NaT),
    *(np.float32(0.5), np.float16("inf"), np.uint64(2**64 - 1), np.int8(2), np.True_, np.str_("red"), np.ma.masked),
    *(np.datetime64("2000"), np.timedelta64(1, "s"), np.longdouble(1), np.zeros(2, "i4,f8"), FOREIGN[0][0], OTHER),
    *(np.timedelta64(1), np.timedelta64("NaT"), ENDLESS),
    *(sigma.Agent(OTHER, 0)[name] for name in ("Size", "Kept", "Flag", "Edge")),
]  # fmt: skip
TYPES = ["f8", "f8", "f8", "f4", "f2", ">f8", "g", "i8", "i1", "u8", "?", "c16", "U3", "S3", "O", "m8[s]"]


def array(rng, rows=None):
    shape = [rng.choice([0, 1, 2, 2, 3, 3, 3, 4]) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))]
    shape = shape if rows is None else [rows, *shape[1:]]
    numbers = rng.choice([[0, 0.5, 1], [1, 2, 3], [1, math.nan], [1, math.inf, -math.inf], [-1, 1e308, 2.0**63]])
    with np.errstate(all="ignore"):
        cells = np.reshape(rng.choices(numbers, k=math.prod(shape)), shape).astype(rng.choice(TYPES))
    form = rng.randrange(8)
    if form == 0:
        return np.ma.array(cells, mask=np.reshape(rng.choices([0, 1], k=cells.size), shape))
    if form == 1 and cells.ndim in (1, 2):
        return pd.Series(cells) if cells.ndim == 1 else pd.DataFrame(cells)
    return np.asfortranarray(cells) if form == 2 else cells


def junk(rng, depth=2):
    form = rng.randrange(10 if depth else 5)
    if form < 4:
        return rng.choice(PLAIN if form < 3 else ODD)
    if form < 6:
        return array(rng)
    members = [junk(rng, depth - 1) for _ in range(rng.choice([0, 1, 2, 2, 3, 3]))]
    if form == 6:
        return {key(rng): member for member in members}
    if form == 7:
        return rng.choice([iter(members), {key(rng) for _ in members}, tuple(members), tuple(members)])
    return members


def key(rng):
    scalars = PLAIN * 3 + ODD[:17]
    return rng.choice(scalars) if rng.random() < 0.8 else tuple(rng.choices(scalars, k=rng.randrange(4)))


def column(rng, rows):
    form = rng.randrange(4)
    return junk(rng) if form == 0 else array(rng, rows) if form == 1 else [junk(rng, form - 2) for _ in range(rows)]

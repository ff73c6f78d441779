"""The pairs of 30,000 bookings that overlap in the same room."""

from benchmarks.jobs import read_rows, write_rows

TYPES = "TYPE id = 0..29999  TYPE room = 0..99  TYPE minute = 0..100200  PREDICATE Clash(a:id b:id)"
BY_ONE_FACT = f"""
{TYPES}
PREDICATE Booking(id:id room:room start:minute end:minute)
CONDITIONAL Overlap
  Conditions: Booking(id:a room:r start:s end:e) Booking(id:b room:r start:t end:f)
  Where: a < b, s < f, t < e  Actions: Clash(a:a b:b)
"""
BY_ATTRIBUTES = f"""
{TYPES}
PREDICATE In(id:id room:room)  PREDICATE Start(id:id) signal  PREDICATE End(id:id) signal
CONDITIONAL Overlap
  Conditions: Start(id:a) = s  End(id:a) = e  Start(id:b) = t  End(id:b) = f  In(id:a room:r) In(id:b room:r)
  Where: a < b, s < f, t < e  Actions: Clash(a:a b:b)
"""


def write_data(chance):
    starts = [chance.randrange(100_000) for _ in range(30_000)]
    rows = [(n, chance.randrange(100), start, start + chance.randint(15, 120)) for n, start in enumerate(starts)]
    write_rows("bookings.csv", "id room start end", rows)


def by_one_fact():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_ONE_FACT))
    return [len(agent.query(Booking=read_rows("bookings.csv", int, int, int, int))["Clash"].items())]


def by_attributes():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_ATTRIBUTES))
    ids, rooms, starts, ends = zip(*read_rows("bookings.csv", int, int, int, int), strict=True)
    agent.step(In=list(zip(ids, rooms, strict=True)), Start=list(starts), End=list(ends))
    return [len(agent["Clash"].items())]


def with_sqlite3():
    import sqlite3

    base = sqlite3.connect(":memory:")
    base.execute("create table b(id int, room int, start int, end int)")
    base.executemany("insert into b values (?, ?, ?, ?)", read_rows("bookings.csv"))
    overlap = "x.room = y.room and x.id < y.id and x.start < y.end and y.start < x.end"
    return [len(base.execute(f"select x.id, y.id from b x, b y where {overlap}").fetchall())]

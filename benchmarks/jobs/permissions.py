"""Answers to 50,000 requests for access, by rules over 5,000 users in nested groups, whose grants keep changing."""

from benchmarks.jobs import read_rows, write_rows

RULES = """
TYPE who = 0..5499  TYPE file = 0..999
PREDICATE In(who:who group:who) closed  PREDICATE Grant(group:who file:file) closed
PREDICATE Within(who:who group:who)  PREDICATE Asks(who:who file:file)  PREDICATE Allowed()
CONDITIONAL Near   Conditions: In(who:a group:b)                        Actions: Within(who:a group:b)
CONDITIONAL Far    Conditions: In(who:a group:b) Within(who:b group:c)  Actions: Within(who:a group:c)
"""
BY_REQUESTS = """
CONDITIONAL Allow  Conditions: Asks(who:a file:f) Within(who:a group:g) Grant(group:g file:f)  Actions: Allowed()
"""
BY_RIGHTS = """
PREDICATE May(who:who file:file)
CONDITIONAL May    Conditions: Within(who:a group:g) Grant(group:g file:f)  Actions: May(who:a file:f)
CONDITIONAL Allow  Conditions: Asks(who:a file:f) May(who:a file:f)         Actions: Allowed()
"""


def write_data(chance):
    write_rows("members.csv", "who group", [(n, chance.randrange(min(n, 500))) for n in range(1, 5500)])
    events = [[chance.randrange(*span) for span in ((500, 5500), (1000,), (10, 500), (1000,))] for _ in range(50_000)]
    write_rows("events.csv", "who file group granted", events)


def _allowed(text):
    import sigma

    agent, count = sigma.Agent(sigma.parse(RULES + text)), 0
    agent.perceive(In=read_rows("members.csv", int, int))
    for who, file, group, granted in read_rows("events.csv", int, int, int, int):
        agent.step(Grant=(group, granted), Asks=(who, file))
        count += float(agent["Allowed"])
    return [count]


def by_requests():
    return _allowed(BY_REQUESTS)


def by_rights():
    return _allowed(BY_RIGHTS)


def with_sqlite3():
    import sqlite3

    base, count = sqlite3.connect(":memory:"), 0
    base.executescript("create table m(who integer primary key, g); create table grants(g, f, primary key (g, f))")
    base.executemany("insert into m values (?, ?)", read_rows("members.csv", int, int))
    groups = "with recursive up(g) as (select g from m where who = ? union select m.g from m, up where who = up.g)"
    for who, file, *grant in read_rows("events.csv", int, int, int, int):
        base.execute("insert or ignore into grants values (?, ?)", grant)
        count += bool(
            base.execute(f"{groups} select 1 from up join grants using (g) where f = ?", (who, file)).fetchone()
        )
    return [count]

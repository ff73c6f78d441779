"""Those of 100,000 employees who earn the most in their department."""

from benchmarks.jobs import read_rows, write_rows

TYPES = "TYPE person = {...}  TYPE team = {...}  PREDICATE Top(who:person)"
BY_NEGATION = """
TYPE pay = 0..200000  PREDICATE Staff(who:person team:team pay:pay)  PREDICATE Beaten(who:person)
CONDITIONAL Beaten
  Conditions: Staff(who:a team:t pay:x) Staff(team:t pay:y)  Where: y > x  Actions: Beaten(who:a)
CONDITIONAL Top  Conditions: Staff(who:a) -Beaten(who:a)  Actions: Top(who:a)
"""
BY_MAXIMUM = """
PREDICATE In(who:person team:team)  PREDICATE Pay(who:person) signal  PREDICATE Most(team:team) signal
CONDITIONAL Most  Conditions: In(who:a team:t) Pay(who:a) = x  Actions: Most(team:t) = x  Summary: max
CONDITIONAL Top
  Conditions: In(who:a team:t) Pay(who:a) = x  Most(team:t) = y  Where: x = y  Actions: Top(who:a)
"""


def write_data(chance):
    rows = [(f"e{n}", f"d{chance.randrange(300)}", chance.randint(20_000, 200_000)) for n in range(100_000)]
    write_rows("staff.csv", "who team pay", rows)


def by_negation():
    import sigma

    agent = sigma.Agent(sigma.parse(TYPES + BY_NEGATION))
    return [len(agent.query(Staff=read_rows("staff.csv", str, str, int))["Top"].items())]


def by_maximum():
    import sigma

    agent, staff = sigma.Agent(sigma.parse(TYPES + BY_MAXIMUM)), read_rows("staff.csv", str, str, int)
    agent.step(In=[(who, team) for who, team, _ in staff], Pay={who: pay for who, _, pay in staff})
    return [len(agent["Top"].items())]


def with_sqlite3():
    import sqlite3

    base = sqlite3.connect(":memory:")
    base.execute("create table staff(who, team, pay int)")
    base.executemany("insert into staff values (?, ?, ?)", read_rows("staff.csv"))
    best = "select who from staff where (team, pay) in (select team, max(pay) from staff group by team)"
    return [len(base.execute(best).fetchall())]

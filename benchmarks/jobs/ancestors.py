"""All pairs of an ancestor and a descendant among 40,000 people, whose parents are written in the model."""

from pathlib import Path

from benchmarks.jobs import read_rows, write_rows

RULES = """
TYPE person = {...}  PREDICATE Parent(of:person is:person) closed  PREDICATE Ancestor(of:person is:person)
CONDITIONAL Near  Conditions: Parent(of:a is:b)  Actions: Ancestor(of:a is:b)
"""


def write_data(chance):
    write_rows("parents.csv", "of is", pairs := [(f"p{n}", f"p{chance.randrange(n)}") for n in range(1, 40_000)])
    Path("parents.sigma").write_text(RULES + "EVIDENCE\n" + "".join(f"Parent(of:{a} is:{b})\n" for a, b in pairs))


def by_evidence():
    import sigma

    far = "CONDITIONAL Far  Conditions: Parent(of:a is:b) Ancestor(of:b is:c)  Actions: Ancestor(of:a is:c)"
    return [len(sigma.Agent(sigma.parse(f'IMPORT "parents.sigma" {far}')).query()["Ancestor"].items())]


def by_doubling():
    import sigma

    far = "CONDITIONAL Far  Conditions: Ancestor(of:a is:b) Ancestor(of:b is:c)  Actions: Ancestor(of:a is:c)"
    return [len(sigma.Agent(sigma.parse(RULES + far)).query(Parent=read_rows("parents.csv"))["Ancestor"].items())]


def with_sqlite3():
    import sqlite3

    base = sqlite3.connect(":memory:")
    base.execute("create table parent(a primary key, b)")
    base.executemany("insert into parent values (?, ?)", read_rows("parents.csv"))
    closure = "select * from parent union select up.a, parent.b from up join parent on parent.a = up.b"
    return [len(base.execute(f"with recursive up(a, b) as ({closure}) select * from up").fetchall())]

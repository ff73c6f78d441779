"""What each customer has spent on orders that were not returned, and who has no such order."""

from benchmarks.jobs import read_rows, write_rows

RULES = """
PREDICATE Customer(name:customer) closed
PREDICATE Order(id:order by:customer price:price) closed
PREDICATE Returned(id:order) closed
PREDICATE Kept(by:customer)
PREDICATE Idle(name:customer)
PREDICATE Spent(by:customer) signal
CONDITIONAL Add   Conditions: Order(id:o by:c price:p) -Returned(id:o)  Actions: Spent(by:c) = p  Kept(by:c)
CONDITIONAL Idle  Conditions: Customer(name:c) -Kept(by:c)              Actions: Idle(name:c)
"""


def write_data(chance):
    write_rows("customers.csv", "name", [[n] for n in range(50_000)])
    write_rows(
        "orders.csv", "id by price", [(n, chance.randrange(50_000), chance.randint(1, 500)) for n in range(200_000)]
    )
    write_rows("returned.csv", "id", [[n] for n in chance.sample(range(200_000), 20_000)])


def _answer(types, kind):
    import sigma

    agent = sigma.Agent(sigma.parse(types + RULES))
    customers, returned = ({kind(cell) for (cell,) in read_rows(name)} for name in ("customers.csv", "returned.csv"))
    agent.step(Customer=customers, Order=read_rows("orders.csv", kind, kind, int), Returned=returned)
    return max(amount for _, amount in agent["Spent"].items()), len(agent["Idle"].items())


def by_integers():
    return _answer("TYPE customer = 0..49999  TYPE order = 0..199999  TYPE price = 0..500", int)


def by_symbols():
    return _answer("TYPE customer = {...}  TYPE order = {...}  TYPE price = 0..500", str)


def with_sqlite3():
    import sqlite3

    base = sqlite3.connect(":memory:")
    base.executescript("create table c(name int); create table o(id int, by int, price int); create table r(id int)")
    base.executemany("insert into c values (?)", read_rows("customers.csv"))
    base.executemany("insert into o values (?, ?, ?)", read_rows("orders.csv"))
    base.executemany("insert into r values (?)", read_rows("returned.csv"))
    spent = dict(base.execute("select by, sum(price) from o where id not in r group by by"))
    idle = base.execute("select name from c where name not in (select by from o where id not in r)").fetchall()
    return max(spent.values()), len(idle)

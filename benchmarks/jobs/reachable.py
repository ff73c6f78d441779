"""The pages that can be reached from one, along 300,000 links."""

from benchmarks.jobs import read_rows, write_rows

LINKS = "TYPE page = {...}  PREDICATE Link(from:page to:page) closed"
BY_RECURSION = f"""
{LINKS}
PREDICATE Start(page:page)  PREDICATE Reached(page:page)
CONDITIONAL Begin  Conditions: Start(page:p)                     Actions: Reached(page:p)
CONDITIONAL Go     Conditions: Reached(page:p) Link(from:p to:q)  Actions: Reached(page:q)
"""
BY_CYCLES = f"""
{LINKS}
PREDICATE Reached(page:page) closed  PREDICATE Growing()
CONDITIONAL Go    Conditions: Reached(page:p) Link(from:p to:q) -Reached(page:q)  Actions: Reached(page:q) Growing()
CONDITIONAL Stop  Conditions: -Growing()  Actions: Halt()
"""


def write_data(chance):
    links = [(f"p{chance.randrange(150_000)}", f"p{chance.randrange(150_000)}") for _ in range(300_000)]
    write_rows("links.csv", "from to", [*links, *(("home", f"p{n}") for n in range(5))])


def by_recursion():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_RECURSION))
    agent.step(Link=[tuple(row) for row in read_rows("links.csv")], Start="home")
    return [len(agent["Reached"].items())]


def by_cycles():
    import pandas

    import sigma

    agent = sigma.Agent(sigma.parse(BY_CYCLES))
    agent.perceive(Link=pandas.read_csv("links.csv"), Reached="home")
    agent.run()
    return [len(agent["Reached"].items())]


def with_networkx():
    import networkx

    return [1 + len(networkx.descendants(networkx.DiGraph(read_rows("links.csv")), "home"))]

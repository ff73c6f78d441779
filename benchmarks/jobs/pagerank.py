"""The PageRank of 50,000 pages, after 40 rounds."""

from benchmarks.jobs import read_rows, write_rows

PAGES = 50_000
TYPES = f"TYPE page = 1..{PAGES}  PREDICATE Link(from:page to:page) closed"
BY_SIGNALS = f"""
PREDICATE Rank(of:page) closed signal  PREDICATE Degree(of:page) signal  EVIDENCE Rank(of:*) = 1/{PAGES}
CONDITIONAL Count  Conditions: Link(from:a to:b)  Actions: Degree(of:a) = 1
CONDITIONAL Share  Conditions: Link(from:a to:b) Rank(of:a) = r  Degree(of:a) = d  Actions: Rank(of:b) = .85*r/d
CONDITIONAL Jump   Actions: Rank(of:*) = .15/{PAGES}
"""
BY_SURFER = f"""
PREDICATE Rank(of:page%) closed  PREDICATE Degree(of:page) signal  EVIDENCE Rank(of:*)
CONDITIONAL Count  Conditions: Link(from:a to:b)  Actions: Degree(of:a) = 1
CONDITIONAL Click  Conditions: Rank(of:a) Link(from:a to:b) Degree(of:a) = d  Actions: Rank(of:b) = .85/d
CONDITIONAL Jump   Actions: Rank(of:*) = .15/{PAGES}
"""


def write_data(chance):
    links = {(page, 1 + int(PAGES * chance.random() ** 2)) for page in range(1, PAGES + 1) for _ in range(5)}
    write_rows("links.csv", "from to", sorted(links))


def _ranks(text):
    import sigma

    agent = sigma.Agent(sigma.parse(TYPES + text))
    agent.run(cycles=40, perceive={"Link": read_rows("links.csv", int, int)})
    return agent["Rank"].to_numpy()[:20]


def by_signals():
    return _ranks(BY_SIGNALS)


def by_surfer():
    return _ranks(BY_SURFER)


def with_networkx():
    import networkx

    ranks = networkx.pagerank(networkx.DiGraph(read_rows("links.csv", int, int)), tol=1e-12)
    return [ranks[page] for page in range(1, 21)]

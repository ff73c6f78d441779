"""The Elo ratings of 5,000 players, after 300,000 games."""

from benchmarks.jobs import read_rows, write_rows

RATING = """
PREDICATE Rating(of:player) closed signal
CONDITIONAL Play
  Conditions: Winner(is:a) Loser(is:b) Rating(of:a) = x  Rating(of:b) = y
  Actions: Rating(of:a) = x + 32/(1 + 10^((x - y)/400))  Rating(of:b) = y - 32/(1 + 10^((x - y)/400))
"""


def write_data(chance):
    write_rows("games.csv", "Winner Loser", [chance.sample(range(1, 5001), 2) for _ in range(300_000)])


def _agent(types):
    import sigma

    return sigma.Agent(sigma.parse(types + RATING))


def by_file():
    agent = _agent("TYPE player = 1..5000  PREDICATE Winner(is:player%)  PREDICATE Loser(is:player%)")
    agent.run("games.csv")
    return [agent["Rating"][7]]


def by_steps():
    agent = _agent("TYPE player = {...}  PREDICATE Winner(is:player)  PREDICATE Loser(is:player)")
    for winner, loser in read_rows("games.csv"):
        agent.step(Winner=winner, Loser=loser)
    return [agent["Rating"]["7"]]


def with_python():
    ratings = {}
    for winner, loser in read_rows("games.csv"):
        x, y = ratings.get(winner, 0), ratings.get(loser, 0)
        gain = 32 / (1 + 10 ** ((x - y) / 400))
        ratings[winner], ratings[loser] = x + gain, y - gain
    return [ratings["7"]]

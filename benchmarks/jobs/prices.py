"""A linear regression on 200,000 rows of six numbers, and its prediction for one more."""

from benchmarks.jobs import write_rows

NAMES, TOLERANCE = "ABCDEF", 1e-3
HOUSE = dict(zip(NAMES, [9.0, 11.0, 8.0, 12.0, 10.0, 7.0], strict=True))
BY_MODEL = f"""
TYPE number = real  {" ".join(f"PREDICATE {name}(value:number%)" for name in [*NAMES, "Price"])}
CONDITIONAL Line
  Condacts: {" ".join(f"{name}(value:{name.lower()})" for name in NAMES)} Price(value:p)
  Function({",".join(NAMES.lower())},_p_): normal
"""


def write_data(chance):
    rows = [[round(chance.gauss(10, 3), 3) for _ in NAMES] for _ in range(200_000)]
    priced = [[*row, round(sum(k * x for k, x in enumerate(row, 1)) + chance.gauss(5, 2), 3)] for row in rows]
    write_rows("houses.csv", f"{' '.join(NAMES)} Price", priced)


def by_model():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_MODEL))
    agent.fit("houses.csv")
    return [agent.query(HOUSE)["Price"].mean()]


def by_learning():
    import sigma

    return sigma.learn("houses.csv", "Price").predict({name: [x] for name, x in HOUSE.items()})["Price"]


def with_sklearn():
    import pandas
    from sklearn.linear_model import LinearRegression

    houses = pandas.read_csv("houses.csv")
    return LinearRegression().fit(houses[[*NAMES]], houses.Price).predict(pandas.DataFrame([HOUSE]))

"""How often one variable is bad, in a file of 100,000 cases drawn from the network of `diagnoses`."""

import contextlib
import csv

from benchmarks.jobs import diagnoses

TOLERANCE = 0.01
write_data = diagnoses.write_data


def _share():
    with open("drawn.csv", newline="") as file:
        rows = csv.reader(file)
        column = next(rows).index("V30")
        return [sum(row[column] == "bad" for row in rows) / 100_000]


def by_command():
    from sigma.cli import main

    with contextlib.suppress(SystemExit):
        main(["sample", "faults.bif", "-n", "100000", "-o", "drawn.csv"])
    return _share()


def by_columns():
    import sigma

    columns = sigma.Agent(sigma.load("faults.bif")).sample(100_000)
    with open("drawn.csv", "w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*(cells.tolist() for cells in columns.values()), strict=True)])
    return _share()


def with_pyagrum():
    import pyagrum

    network = pyagrum.loadBN("faults.bif")  # which the generator does not keep alive
    generator = pyagrum.BNDatabaseGenerator(network)
    generator.drawSamples(100_000)
    generator.toCSV("drawn.csv")
    return _share()

"""The chance of one fault for each of 4,000 cases with gaps, in a network of 40 variables."""

from pathlib import Path

from benchmarks.jobs import read_rows, write_rows

SEEN, TOLERANCE = [f"V{n}" for n in range(25, 40)], 1e-2


def write_data(chance):
    blocks = ["network faults {\n}", *(f"variable V{n} {{\n type discrete [ 2 ] {{ ok, bad }};\n}}" for n in range(40))]
    blocks += [f"probability ( V{n} ) {{\n table 0.75, 0.25;\n}}" for n in range(5)]
    for n in range(5, 40):
        cases = {f"{a}, {b}": chance.randint(1, 15) / 16 for a in ("ok", "bad") for b in ("ok", "bad")}
        rows = "".join(f" ({case}) {p}, {1 - p};\n" for case, p in cases.items())
        blocks.append("probability ( V{} | V{}, V{} ) {{\n{}}}".format(n, *chance.sample(range(n), 2), rows))
    Path("faults.bif").write_text("\n".join(blocks))
    write_rows("cases.csv", " ".join(SEEN), [chance.choices(["ok", "bad", ""], k=len(SEEN)) for _ in range(4000)])


def _cases():
    return ({name: cell for name, cell in zip(SEEN, row, strict=True) if cell} for row in read_rows("cases.csv"))


def by_file():
    import sigma

    return [sigma.predict(sigma.Agent(sigma.load("faults.bif")), "cases.csv", "V0")["V0"].to_numpy()[:, 1].sum()]


def by_questions():
    import sigma

    agent = sigma.Agent(sigma.load("faults.bif"))
    return [sum(agent.posterior("V0", given=case)["bad"] for case in _cases())]


def with_pyagrum():
    import pyagrum

    engine, total = pyagrum.LazyPropagation(pyagrum.loadBN("faults.bif")), 0
    engine.addTarget("V0")
    for case in _cases():
        engine.setEvidence(case)
        total += engine.posterior("V0")[1]
    return [total]

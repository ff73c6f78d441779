"""The chance of each colour in one region of a map of 8 × 40, if neighbours would rather differ."""

REGIONS = 8 * 40
BORDERS = [(n, n + step) for n in range(REGIONS) for step in (1, 8) if n + step < REGIONS and (step > 1 or n % 8 < 7)]
MAP = f"""
TYPE region = 0..{REGIONS - 1}  TYPE hue = {{red, green, blue}}
PREDICATE Hue(of:region value:hue%)  PREDICATE Border(a:region b:region) closed
"""
DIFFER = "Function(x,y): 1<* *> .1<red red> .1<green green> .1<blue blue>"


def by_facts():
    import sigma

    rule = f"CONDITIONAL Differ  Conditions: Border(a:a b:b)  Condacts: Hue(of:a value:x) Hue(of:b value:y) {DIFFER}"
    agent = sigma.Agent(sigma.parse(MAP + rule))
    agent.perceive(Border=BORDERS)
    return agent.query(Hue={0: "red"})["Hue"][9].to_numpy()


def by_rules():
    import sigma

    rules = (f"CONDITIONAL B{a}-{b}  Condacts: Hue(of:{a} value:x) Hue(of:{b} value:y) {DIFFER}\n" for a, b in BORDERS)
    return sigma.Agent(sigma.parse(MAP + "".join(rules))).posterior("Hue.9", given={"Hue.0": "red"}).to_numpy()


def with_pyagrum():
    import pyagrum

    field = pyagrum.MarkovRandomField()
    for region in range(REGIONS):
        field.add(f"r{region}", 3)
    for a, b in BORDERS:
        field.addFactor([f"r{a}", f"r{b}"]).fillWith([0.1, 1, 1, 1, 0.1, 1, 1, 1, 0.1])
    engine = pyagrum.ShaferShenoyMRFInference(field)
    engine.setEvidence({"r0": 0})
    return engine.posterior("r9").tolist()

"""Rules that watch 50,000 readings from 500 machines, and count those that overheat twice in a row."""

from benchmarks.jobs import read_rows, write_rows

RULES = """
TYPE machine = {...}
PREDICATE Machine(value:machine%)  PREDICATE Heat() signal
PREDICATE Hot(machine:machine) closed  PREDICATE Alarms() closed signal
CONDITIONAL Warm   Conditions: Machine(value:m) Heat() = h  Where: h > 80   Actions: Hot(machine:m)
CONDITIONAL Cool   Conditions: Machine(value:m) Heat() = h  Where: h <= 80  Actions: -Hot(machine:m)
CONDITIONAL Alarm
  Conditions: Machine(value:m) Hot(machine:m) Heat() = h  Alarms() = n  Where: h > 80  Actions: Alarms() = n + 1
"""


def write_data(chance):
    rows = [(f"m{chance.randrange(500)}", round(chance.gauss(70, 12), 1)) for _ in range(50_000)]
    write_rows("readings.csv", "Machine Heat", rows)


def by_file():
    import sigma

    agent = sigma.Agent(sigma.parse(RULES))
    agent.run("readings.csv")
    return [float(agent["Alarms"])]


def by_text():
    import sigma

    agent = sigma.Agent(sigma.parse(RULES))
    for machine, heat in read_rows("readings.csv"):
        agent.step(f'Machine(value:"{machine}") Heat() = {heat}')
    return [float(agent["Alarms"])]


def with_clips():
    import clips

    rules = clips.Environment()
    rules.build("(defglobal ?*alarms* = 0)")
    rules.build(
        "(defrule alarm ?r <- (read ?m ?h&:(> ?h 80)) (hot ?m) => (retract ?r) (bind ?*alarms* (+ ?*alarms* 1)))"
    )
    rules.build("(defrule warm ?r <- (read ?m ?h&:(> ?h 80)) (not (hot ?m)) => (retract ?r) (assert (hot ?m)))")
    rules.build("(defrule cool ?r <- (read ?m ?h&:(<= ?h 80)) ?hot <- (hot ?m) => (retract ?r ?hot))")
    rules.build("(defrule pass (declare (salience -1)) ?r <- (read ? ?) => (retract ?r))")
    for machine, heat in read_rows("readings.csv"):
        rules.eval(f"(progn (assert (read {machine} {heat})) (run))")
    return [rules.eval("?*alarms*")]

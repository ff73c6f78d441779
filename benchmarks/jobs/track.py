"""Smoothing 30,000 noisy readings of a drifting level."""

from itertools import accumulate

from benchmarks.jobs import read_rows, write_rows

CHAIN = """
TYPE metres = real  TYPE time = 0..*
PREDICATE Level(at:time value:metres%)  PREDICATE Reading(at:time value:metres%)
CONDITIONAL Begin  Condacts: Level(at:0 value:x)  Function(_x_): normal(0, 10)  Learning: off
CONDITIONAL Drift  Condacts: Level(at:t value:x) Level(at:t+1 value:y)  Function(x,_y_): normal(x, .1)  Learning: off
CONDITIONAL Read   Condacts: Level(at:t value:x) Reading(at:t value:z)  Function(x,_z_): normal(x, 1)  Learning: off
"""


def write_data(chance):
    levels = accumulate(chance.gauss(0, 0.1) for _ in range(30_000))
    write_rows("readings.csv", "Reading", [[round(chance.gauss(level, 1), 3)] for level in levels])


def by_list():
    import sigma

    readings = [reading for (reading,) in read_rows("readings.csv", float)]
    return sigma.Agent(sigma.parse(CHAIN)).query(Reading=readings)["Level"].mean()[::1000]


def by_file():
    import sigma

    return sigma.predict(sigma.Agent(sigma.parse(CHAIN)), "readings.csv", ["Level"])["Level"].mean()[0, ::1000]


def with_filterpy():
    from filterpy.kalman import KalmanFilter

    level = KalmanFilter(1, 1)
    level.H[:], level.P[:], level.Q[:] = 1, 100 - 0.01, 0.01
    return level.rts_smoother(*level.batch_filter(read_rows("readings.csv", float))[:2])[0].ravel()[::1000]

# The public API. Type checkers read this file, and so does __init__.py.

from . import sklearn as sklearn
from .agent import Agent as Agent
from .errors import (
    CycleError as CycleError,
    DataError as DataError,
    LimitError as LimitError,
    SigmaError as SigmaError,
    UnknownNameError as UnknownNameError,
)
from .explain import Explanation as Explanation
from .graph.network import factor_graph as factor_graph
from .interop.calibration import Calibration as Calibration, calibrate as calibrate
from .interop.classifiers.predicting import predict as predict
from .interop.classifiers.scoring import Score as Score, score as score
from .interop.classifiers.training import Classifier as Classifier, learn as learn
from .interop.environments import Episodes as Episodes, WorldError as WorldError, play as play
from .interop.loading import load as load
from .interop.pictures import save_plots as save_plots
from .interop.reports import Reporter as Reporter
from .interop.sweeps import SweepTable as SweepTable, sweep as sweep
from .language import (
    Model as Model,
    ModelBuilder as ModelBuilder,
    ModelError as ModelError,
    apply as apply,
    integers as integers,
    interval as interval,
    parse as parse,
    variables as variables,
)
from .piecewise import Piecewise as Piecewise
from .piecewise.gaussian import normal as normal
from .runtime.fitting.search import Fit as Fit
from .runtime.questions.results import Assignment as Assignment, Assignments as Assignments, Samples as Samples
from .runtime.results.beliefs import Beliefs as Beliefs, History as History
from .testing import run_test as run_test
from .viz.display import Drawing as Drawing

__version__: str

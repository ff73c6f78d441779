# What only some models need. Each name is imported when it is first used.

from .feedback import Feedback as Feedback
from .likelihood import Likelihood as Likelihood
from .missing import unmark_supplied as unmark_supplied
from .routes import LikelihoodRoute as LikelihoodRoute, Route as Route
from .sufficient_statistics import SufficientStatistics as SufficientStatistics

# What only some models need. Each name is imported when it is first used.

from .conversions import Converter as Converter
from .filters import filter_expression as filter_expression
from .normals import NormalTabulator as NormalTabulator, as_curves as as_curves
from .rules import RuleChecker as RuleChecker
from .writing import write_normals as write_normals

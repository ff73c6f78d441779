# What only some models need. Each name is imported when it is first used.

from .answers import record_answer as record_answer
from .ties import break_ties as break_ties

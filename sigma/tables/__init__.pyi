# What the package offers. Each name is imported when it is first used.

from .columns import Column as Column
from .reading import read_table as read_table
from .table import Chunk as Chunk, Table as Table
from .writing import write_table as write_table

# What only some models need. Each name is imported when it is first used.

from .batched.networks import BatchedNetworks as BatchedNetworks
from .ground.instances import GroundInstances as GroundInstances
from .ground.networks import GroundNetworks as GroundNetworks
from .inventories import distributions_of as distributions_of, inventory_of as inventory_of

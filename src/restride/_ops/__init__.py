"""The operators, a family to a module. Each checks its arguments and states its index map."""

from restride._ops.axes import *  # noqa: F403
from restride._ops.blocks import *  # noqa: F403
from restride._ops.cuts import *  # noqa: F403
from restride._ops.formats import *  # noqa: F403
from restride._ops.gathers import *  # noqa: F403
from restride._ops.joins import *  # noqa: F403
from restride._ops.matrices import *  # noqa: F403
from restride._ops.padding import *  # noqa: F403
from restride._ops.picks import *  # noqa: F403
from restride._ops.reorder import *  # noqa: F403
from restride._ops.scatters import *  # noqa: F403
from restride._ops.shapes import *  # noqa: F403
from restride._ops.windows import *  # noqa: F403

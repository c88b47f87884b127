"""What rewritten code calls, as `_gl`. Outside a trace, each converter does exactly what Python does."""

from ..tracing.structure import SKIP, UNSET
from .appends import append_to_attr, append_to_name
from .attributes import del_attr, get_attr, set_attr
from .branches import and_, as_bool, assert_, both, concrete, either, if_, if_else, not_, or_
from .calls import call
from .containers import del_item, extended, get_item, index, mapping, set_value
from .contexts import attempt, context, local, read
from .iterators import flattened, generator, iterate, unpack
from .loops import for_, while_
from .operators import binary, compare, inplace, unary
from .patterns import match_class, match_mapping, match_sequence
from .text import format_value, join_text

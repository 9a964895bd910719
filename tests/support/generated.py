"""Generated input for property tests."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))

TRICKY = [
    "class",
    "args",
    "resqd",
    "id",
    "v",
    "mark",
    ',"resqd":{}',
    "{{uuid}:a}",
    "A{{priority}:1}",
    "1m",
    "*",
]
TEXT = st.text(max_size=8) | st.sampled_from(TRICKY)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)

"""`python -m resqd.reference NAME` prints one document."""

import sys
from collections.abc import Callable
from functools import partial

from resqd.reference import completion, manuals, markdown

_DOCUMENTS: dict[str, Callable[[], str]] = {
    "markdown": markdown.configuration,
    "resqd.1": manuals.command_page,
    "resqd.toml.5": manuals.config_page,
    **{shell: partial(completion.script, shell) for shell in ("bash", "zsh", "fish")},
}

if len(sys.argv) != 2 or sys.argv[1] not in _DOCUMENTS:
    sys.exit(f"usage: python -m resqd.reference {'|'.join(_DOCUMENTS)}")
sys.stdout.write(_DOCUMENTS[sys.argv[1]]())

"""Shell completion. The scripts ask the installed command, so they know whatever it knows."""

from click.shell_completion import get_completion_class

from resqd.cli.app import app


def script(shell: str) -> str:
    kind = get_completion_class(shell)
    assert kind, f"click cannot complete in {shell}"
    completer = kind(app, {}, "resqd", "_RESQD_COMPLETE")
    source = completer.source().rstrip() + "\n"
    if shell == "zsh" and "loadautofunc" not in source:
        # Older click only registers the function, so an autoloaded script would ignore the first Tab.
        source += f'[[ $zsh_eval_context[-1] != loadautofunc ]] || {completer.func_name} "$@"\n'
    return source

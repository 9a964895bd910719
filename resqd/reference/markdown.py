"""docs/configuration.md."""

from resqd.reference.sections import INTRO, TOPICS, Key, entries


def configuration() -> str:
    blocks = [
        "<!-- `make docs` generates this page from resqd/config/settings.py. -->",
        "# Configuration",
        INTRO,
        "\n".join(f"- **{topic}.** {text}" for topic, text in TOPICS.items()),
    ]
    for entry in entries():
        table = ["| Key | Default | Meaning |", "|---|---|---|", *map(_row, entry.keys)]
        blocks += [f"## `{entry.heading}`", entry.doc, "\n".join(table)]
    return "\n\n".join(blocks) + "\n"


def _row(key: Key) -> str:
    default = "required" if key.is_required else f"`{key.default}`" if key.default else ""
    meaning = key.doc + (f" Example: `{key.example}`" if key.example else "")
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{key.name}`", default, meaning)) + " |"

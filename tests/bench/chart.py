"""Draws results as an SVG bar chart, one panel for each measure whose target is set against all peers."""

from html import escape

from . import targets
from .report import number

WIDTH, LABELS, BARS, LINE = 720, 160, 480, 22

# Mid tones on no background read on light and dark pages alike, whatever the viewer's colour scheme.
TEXT, OURS, THEIRS = "#767f89", "#2f81f7", "#959da6"


def svg(results):
    shapes, y = [], 0
    for measure, samples in results.items():
        if len(samples) < 2 or not any(target.against is targets.PEERS for target in measure.targets):
            continue
        medians = targets.medians(samples)
        better = "more" if measure.more_is_better else "less"
        y += LINE
        shapes.append(
            _text(0, y, f"{measure.title} ({measure.unit}; {better} is better)", 'font-weight="bold"')
        )
        for name in sorted(medians, key=medians.get, reverse=better == "more"):
            y += LINE
            shapes += _bar(y, name, medians[name], max(medians.values()))
        y += LINE // 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}" '
        f'role="img" font-family="system-ui, sans-serif" font-size="14" fill="{TEXT}">\n'
        "<title>resqd and its peers</title>\n" + "\n".join(shapes) + "\n</svg>\n"
    )


def _bar(y, name, value, longest):
    length = max(1, round(BARS * value / longest))
    colour = OURS if name.startswith("resqd") else THEIRS
    return [
        _text(LABELS - 8, y, name, 'text-anchor="end"'),
        f'<rect x="{LABELS}" y="{y - 13}" width="{length}" height="16" rx="2" fill="{colour}"/>',
        _text(LABELS + length + 6, y, number(value)),
    ]


def _text(x, y, words, attributes=""):
    return f'<text x="{x}" y="{y}" {attributes}>{escape(words)}</text>'

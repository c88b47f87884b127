"""Draws the ratios of `run.py --json` files as an SVG bar chart, and prints them as a Markdown table.

python benchmarks/chart.py speed.json [more.json ...] docs/performance.svg
"""

import json
import math
import sys
from pathlib import Path
from xml.sax.saxutils import escape

ROW, LEFT, PER_DOUBLING, TOP = 18, 250, 90, 44
TICKS = (0.5, 1, 2, 4, 8, 16)
COLOURS = {
    "control": "#3b6fb6",
    "fusion": "#2e8b6b",
    "dense": "#b9772b",
    "further": "#3c8f9e",
    "models": "#8559a8",
    "training": "#b0485a",
}


def position(ratio):
    return LEFT + PER_DOUBLING * math.log2(ratio / TICKS[0])


def chart(rows):
    width, bottom = position(TICKS[-1]) + 60, TOP + ROW * len(rows)
    parts = [f'<rect width="{width}" height="{bottom + 10}" fill="white"/>']
    parts.append(f'<text x="{LEFT}" y="16">best peer\'s time / graphlift\'s time (higher is better)</text>')
    for tick in TICKS:
        x, colour = position(tick), "#333" if tick == 1 else "#ddd"
        parts.append(f'<line x1="{x}" x2="{x}" y1="{TOP - 4}" y2="{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{x}" y="{TOP - 9}" text-anchor="middle">{tick}x</text>')
    for n, row in enumerate(rows):
        y, ratio = TOP + ROW * n, row["vs_peer"]
        start, end = sorted([position(1), position(min(max(ratio, TICKS[0]), TICKS[-1]))])
        colour, label = COLOURS[row["group"]], escape(f"{row['name']} ({row['group']})")
        parts.append(f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>')
        parts.append(
            f'<rect x="{start:.1f}" y="{y + 2}" width="{end - start:.1f}" height="13" fill="{colour}"/>'
        )
        parts.append(f'<text x="{end + 4:.1f}" y="{y + 12}">{ratio:.2f}</text>')
    size = f'width="{width}" height="{bottom + 10}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def table(rows):
    lines = [
        "| Workload | graphlift (µs) | Best peer | Its time (µs) | Ratio |",
        "| --- | ---: | --- | ---: | ---: |",
    ]
    for row in rows:
        ours, theirs = (row["results"][runner]["us"] for runner in ("graphlift", row["best_peer"]))
        lines.append(
            f"| {row['name']} | {ours:,.1f} | {row['best_peer']} | {theirs:,.1f} | {row['vs_peer']:.2f} |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    *sources, target = sys.argv[1:]
    compared = [
        row for file in sources for row in json.loads(Path(file).read_text())["cells"] if row["vs_peer"]
    ]
    Path(target).write_text(chart(compared), "utf-8")
    print(table(compared))

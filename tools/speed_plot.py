#!/usr/bin/env python3
"""Draw the table of GPU compressors in docs/speed.md as docs/speed.png. Needs matplotlib."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROW = re.compile(r"^\| ([^|]+) \| ([\d.]+) \| (\d+) \| (\d+) \|$", re.MULTILINE)


def main() -> None:
    section = (DOCS / "speed.md").read_text().split("## Beside other GPU")[1].split("\n#")[0]
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for column, way in enumerate(("encoding", "decoding")):
        axes = figure.add_subplot(1, 2, column + 1)
        for name, ratio, *speeds in ROW.findall(section):
            point = float(speeds[column]), float(ratio)
            axes.plot(*point, "o", color="C0" if name.startswith("cubelet") else "C7")
            offset = (0, -13 if name.endswith(("fast`", "plain", "outlier")) else 6)
            axes.annotate(
                name.replace("`", ""), point, offset, textcoords="offset points", ha="center"
            )
        axes.set(xlabel=f"GB/s, {way}", ylabel="ratio", xlim=(0, 1400), ylim=(4, 9.5))
        axes.grid(alpha=0.3)
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    main()

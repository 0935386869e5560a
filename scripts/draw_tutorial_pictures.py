"""Draws the tutorials' urn and fish. Run it from the repository's root, with the extra `report` installed."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pusu


def draw(lang: str, suffix: str, table: str, label: str, count: str, brightness: str) -> None:
    pusu.plot_rate(pusu.rate(hits=1, trials=3, lang=lang), f"docs/urn{suffix}")
    fish = pusu.train(table, label=label, row_weight=count, textbook=True, smoothing=0)
    with TemporaryDirectory() as folder:
        report = Path(folder, "fish.html")
        fish.report(report, lang=lang)
        chart = re.search(f'(?s)aria-label="[^"]*{brightness}.*?(<svg.*?</svg>)', report.read_text(encoding="utf-8"))
    assert chart, "the report has no chart of brightness"
    Path(f"docs/fish{suffix}").write_text(chart[1] + "\n", encoding="utf-8")


draw("en", ".svg", "examples/classic/fish.csv", "fish", "count", "brightness")
draw("zh", ".zh.svg", "examples/classic/zh/fish.csv", "鱼种", "条数", "亮度")

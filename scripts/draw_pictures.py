"""Draws the pictures in docs/. Run it from the repository's root, with the extra `report` and Chromium installed."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pusu

APPLICANT = {"amount": 9000, "income": 42000, "debt_ratio": 52, "late_payments": 3, "channel": "broker"}


def draw_fish(page: Path, lang: str, suffix: str, table: str, label: str, count: str, brightness: str) -> None:
    """The tutorial's chart of joints, cut out of a report."""
    pusu.train(table, label=label, row_weight=count, textbook=True, smoothing=0).report(page, lang=lang)
    chart = re.search(f'(?s)aria-label="[^"]*{brightness}.*?(<svg.*?</svg>)', page.read_text(encoding="utf-8"))
    assert chart, "the report has no chart of brightness"
    Path(f"docs/fish{suffix}").write_text(chart[1] + "\n", encoding="utf-8")


def photograph(page: Path, picture: Path) -> None:
    flags = "--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"
    output = "--window-size=1100,1020", f"--screenshot={picture.resolve()}", f"--user-data-dir={page.parent}/browser"
    subprocess.run(["chromium", *flags, *output, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    loans = pusu.train("examples/loans/train.csv", label="outcome")
    for lang, suffix in ("en", ".svg"), ("zh", ".zh.svg"):
        loans.explain(APPLICANT, lang=lang).plot(f"docs/why{suffix}")
        pusu.plot_rate(pusu.rate(hits=1, trials=3, lang=lang), f"docs/urn{suffix}")
    with TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        draw_fish(page, "en", ".svg", "examples/classic/fish.csv", "fish", "count", "brightness")
        draw_fish(page, "zh", ".zh.svg", "examples/classic/zh/fish.csv", "鱼种", "条数", "亮度")
        loans.report(page, "examples/loans/test.csv", positive="defaulted", recall=0.8)
        photograph(page, Path("docs/report.png"))


if __name__ == "__main__":
    main()

"""The Chinese catalogue, and results in Chinese."""

import ast
import gettext
import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path
from string import Formatter

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest

import pusu
from pusu.base.formatting import width
from pusu.base.json_values import json_compatible
from pusu.base.translation import LOCALE_FOLDER, current_language, language, sentences, trn
from pusu.cli.language import command_language

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "classic" / "zh"
SCRIPT = runpy.run_path(str(ROOT / "scripts" / "update_catalogue.py"))
FOLDER = LOCALE_FOLDER / "zh" / "LC_MESSAGES"
NOT_ENGLISH = {
    "AUC",
    "ROC",
    "PSI",
    "Beta",
    "csv",
    "positive",
    "leave",
    "one",
    "out",
    "True",
}  # Symbols, a file's extension and options.
CLASSICS = {
    "fish": {"label": "鱼种", "row_weight": "条数"},
    "fifteen": {"label": "类别"},
    "feet": {"label": "性别"},
    "messages": {"label": "类别", "kinds": {"正文": "multinomial"}},
    "order": {"label": "主语", "kinds": {"句子": "text"}},
}


@pytest.fixture(scope="module")
def catalogue():
    return SCRIPT["translations"](FOLDER)


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None}


def english(text):
    return set(re.findall("[A-Za-z]{2,}", text)) - NOT_ENGLISH


def visible(page):
    """The text, with that of the charts and of their descriptions."""
    labels = re.findall(r'<div role="img" aria-label="([^"]*)"', page)
    return unescape(" ".join([re.sub(r"(?s)<style[^>]*>.*?</style>|<[^>]*>", " ", page), *labels]))


def orders(rows, seed):
    """A table with every common kind of column, blanks that matter, and a rule over three columns."""
    random = np.random.default_rng(seed)
    age, amount, city = random.normal(40, 10, rows).round(), random.lognormal(5, 1, rows), random.integers(4, size=rows)
    days, blank = random.integers(365, size=rows), random.random(rows) < 0.2
    returned = ((age > 40) ^ (city < 2) ^ (amount > 150)) & (random.random(rows) < 0.9) | blank | (days < 31)
    reviews = np.where(returned ^ (random.random(rows) < 0.3), "质量太差了，想退货", "非常好用，下次还买")
    return pl.DataFrame(
        {
            "编号": np.arange(rows),
            "年龄": age,
            "工龄": (age - 20).clip(min=0) + random.integers(3, size=rows),
            "金额": amount.round(2),
            "城市": np.array(["北京", "上海", "广州", "成都"])[city],
            "会员": pl.Series(random.choice(["金卡", "银卡"], rows)).scatter(np.flatnonzero(blank), None),
            "日期": np.datetime64("2024-01-01") + days,
            "评价": reviews,
            "结果": np.where(returned, "退货", "保留"),
        }
    )


@pytest.fixture(scope="module")
def model():
    return pusu.train(orders(3000, 0), label="结果", kinds={"评价": "text"})


@pytest.fixture(scope="module")
def drifted():
    return orders(300, 1).with_columns(pl.col("金额") * 3, pl.col("城市").replace("成都", "拉萨"))


def test_the_catalogue_has_every_marked_message_and_no_other(catalogue):
    marked = {each.id for template in SCRIPT["templates"]().values() for each in template}
    assert len(marked) > 250
    assert {each.id for each in catalogue} == marked, "run: make catalogue"


def test_no_message_is_put_together_before_it_is_translated():
    for path in SCRIPT["PACKAGE"].rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("tr", "trn", "translatable"):
                assert not isinstance(node.args[0], ast.JoinedStr | ast.BinOp | ast.IfExp), f"{path}:{node.lineno}"


def test_translations_keep_their_placeholders(catalogue):
    for message in filter(lambda each: each.id, catalogue):
        wanted = placeholders(forms(message.id)[-1])
        assert all(name.isidentifier() for name, _ in wanted), message.id
        assert all(placeholders(each) == wanted for each in forms(message.string)), message.id


def test_the_compiled_catalogue_matches_its_source(catalogue):
    with (FOLDER / "pusu.mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for message in filter(lambda each: each.id, catalogue):
        found = compiled.ngettext(*message.id, 2) if message.pluralizable else compiled.gettext(message.id)
        assert [found] == forms(message.string), "run: make catalogue"


def test_plurals_and_spaces_follow_the_language():
    def written():
        return [trn("{rows} row", "{rows} rows", rows, rows=rows) for rows in (0, 1, 1.5)]

    assert written() == ["0 rows", "1 row", "1.5 rows"]
    with language("zh"):
        assert written() == ["0 个样本", "1 个样本", "1.5 个样本"]
    assert (sentences("One.", "", "Two."), sentences("一。", "二。"), sentences()) == ("One. Two.", "一。二。", "")


@pytest.mark.parametrize("name", CLASSICS)
@pytest.mark.parametrize("textbook", [True, False])
def test_no_english_is_left_for_the_classic_examples(name, textbook):
    options, path = CLASSICS[name], EXAMPLES / f"{name}.csv"
    if textbook and name == "order":
        options = options | {"kinds": {"句子": "bernoulli"}}
    model = pusu.train(path, textbook=textbook, **options)
    results = model.explain(path, row=1, lang="zh"), model.inspect(lang="zh"), model.evaluate(path, lang="zh")
    assert english(" ".join(map(str, results))) == set()


def test_no_english_is_left_in_bayes_rule_or_a_rate(tmp_path):
    results = [pusu.bayes({"甲": "1/3", "乙": "2/3"}, *[{"甲": 0.9, "乙": 0.07}] * n, lang="zh") for n in (1, 2, 3, 9)]
    results += [pusu.rate(1, 3, prior=(a, 1), population=size, lang="zh") for a in (1, 2) for size in (5, None)]
    pusu.plot_rate(results[-1], tmp_path / "比例.svg")
    assert english(" ".join(map(str, results)) + visible((tmp_path / "比例.svg").read_text(encoding="utf-8"))) == set()


def test_no_english_is_left_in_a_textbook_report(tmp_path):
    model = pusu.train(EXAMPLES / "fish.csv", textbook=True, **CLASSICS["fish"])
    model.report(tmp_path / "鱼.html", EXAMPLES / "fish.csv", prior="balanced", lang="zh")
    page = (tmp_path / "鱼.html").read_text(encoding="utf-8")
    assert '<html lang="zh-CN">' in page and "联合概率</text>" in page
    assert english(visible(page)) == set()


def test_no_english_is_left_for_rules_blanks_dates_and_drift(model, drifted, tmp_path):
    model.report(tmp_path / "订单.html", drifted, positive="退货", recall=0.8, lang="zh")
    odd = model.explain({"年龄": 400, "城市": "拉萨", "会员": None, "日期": "2024-01-05", "评价": "饕餮"}, lang="zh")
    odd.plot(tmp_path / "证据.svg")
    pages = [(tmp_path / name).read_text(encoding="utf-8") for name in ("订单.html", "证据.svg")]
    pages += [odd._repr_html_(), model.inspect(lang="zh")._repr_html_()]
    evaluation = model.evaluate(drifted, positive="退货", threshold=0.4, lang="zh")
    text = " ".join([*map(visible, pages), *map(str, (odd, evaluation, model.drift(drifted, lang="zh")))])
    assert english(text) == set()
    assert all(each in text for each in (" 且 ", "会员", "日期（月份）", "发生了漂移", "未必可靠"))


def test_threads_and_stored_results_keep_their_own_language(model, drifted):
    def results(lang):
        return model.explain(drifted, row=1, lang=lang), model.inspect(lang=lang), model.drift(drifted, lang=lang)

    with ThreadPoolExecutor(4) as pool:
        texts = [" ".join(map(str, each)) for each in pool.map(results, ["zh", "en"] * 3)]
    assert len(set(texts[::2])) == len(set(texts[1::2])) == 1
    assert english(texts[0]) == set()
    assert "never seen" in texts[1] and " and " in texts[1] and not re.search("规则|且|未见|先验|月份", texts[1])


def test_json_keeps_its_keys_kinds_and_numbers(model, drifted):
    def without_prose(value, key=""):
        if isinstance(value, dict):
            return {key: without_prose(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [without_prose(each, key) for each in value]
        return value if not isinstance(value, str) or key in ("kind", "remedy", "left_out", "prediction") else ""

    for call in model.inspect, lambda lang: model.explain(drifted, row=1, lang=lang):
        assert without_prose(json_compatible(call(lang="zh"))) == without_prose(json_compatible(call(lang="en")))


def test_users_text_is_neither_translated_nor_interpreted(tmp_path):
    rows = [{"prior": value, "{one}": value, "class": value} for value in ("joint", "<i>{label}") for _ in range(3)]
    model = pusu.train(rows, label="class", kinds={"{one}": "multinomial"}, textbook=True)
    text = str(model.explain(rows[0], lang="zh"))
    assert text.startswith("class = joint，") and "P(prior=joint | <i>{label})" in text and "“{one}”中" in text
    model.report(tmp_path / "page.html", [rows[0] | {"class": "<i>{label}"}, rows[0]], lang="zh")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;{label}" in page and "<i>{label}" not in page


def test_the_command_takes_the_language_from_its_flag_or_its_variable_but_not_the_locale(command, monkeypatch):
    pusu.train(EXAMPLES / "fifteen.csv", label="类别", textbook=True).save("例.pusu")
    for name in "LANG", "LANGUAGE", "LC_ALL":
        monkeypatch.setenv(name, "zh_CN.UTF-8")
    arguments = "explain", "例.pusu", "特征一=2", "特征二=小"
    assert command(*arguments, "--lang", "zh").out.startswith("类别 = 负，后验概率为 64%。")
    assert command(*arguments).out.startswith("类别 = 负, with probability 64%.")
    assert command("--lang=zh", *arguments, "--json").json["prediction"] == "负"
    monkeypatch.setenv("PUSU_LANG", "zh")
    assert command(*arguments).out.startswith("类别 = 负，后验概率为 64%。")
    assert command(*arguments, "--lang", "en").out.startswith("类别 = 负, with probability 64%.")


@pytest.mark.parametrize(
    "arguments", ["rate", "rate --hit 1", "rate --hits", "sample a b", "sample a -n x", "trian", "export a --to x"]
)
def test_usage_errors_are_translated(command, arguments):
    said = command("--lang", "zh", *arguments.split(), code=2).err
    assert said.startswith("错误：")
    assert english(re.sub(r"pusu \w*|--\w+|'\w+'|“\w+”", "", said)) <= {"integer"}


def test_chinese_help_fits_the_terminal(command):
    lines = command("train", "--lang", "zh", "--help").out.splitlines()
    assert lines[0].startswith("用法：pusu train") and "选项:" in lines and "\0" not in "".join(lines)
    assert max(map(width, lines)) <= 100


def test_the_commands_language_reaches_every_thread():
    with command_language(["--lang", "zh"]), ThreadPoolExecutor(1) as pool:
        assert pool.submit(current_language).result() == "zh"
    assert current_language() == "en"


def test_an_unknown_language_is_refused(model):
    with pytest.raises(pusu.PusuError, match="`lang` takes one of en, zh, not 'fr'"):
        model.inspect(lang="fr")


def test_an_error_on_a_dask_worker_is_in_the_callers_language():
    model = pusu.train([dict.fromkeys("甲乙丙", value) for value in "子丑"], label="丙", textbook=True, smoothing=0)
    frame = dask.dataframe.from_pandas(pd.DataFrame({"甲": ["子"], "乙": ["丑"]}), npartitions=1)
    lazy = model.predict_proba(frame, lang="zh")
    with pytest.raises(pusu.PusuError, match="先验"):  # Every class is impossible.
        lazy.compute()

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import iwls
from iwls.engine.threads import computing
from iwls.report import sections
from iwls.report.findings import review

NAME, LEVEL = "<script>alert(1)</script>", "$x$ <b>日本\x07"


@pytest.fixture(scope="module")
def table():
    random, rows = np.random.default_rng(0), 500
    x = random.normal(size=rows)
    mean = np.exp(1 + 0.4 * x)
    return pd.DataFrame(
        {
            "x": x,
            NAME: random.choice([LEVEL, "_plain"], rows),
            "noise": random.normal(size=rows),
            "count": random.poisson(mean),
            "wide": random.poisson(mean * random.gamma(2, 0.5, rows)),
            "zeros": random.poisson(mean) * (random.random(rows) < 0.7),
            "size": random.gamma(4, mean / 4),
            "event": (random.logistic(size=rows) < x) * 1,
        },
        index=[f"customer {row}" for row in range(rows)],
    )


@pytest.fixture(scope="module")
def chosen(table):
    return iwls.glm(f"count ~ x * `{NAME}` + noise", table, "poisson").step(lower=f"x * `{NAME}`")


@pytest.fixture(scope="module")
def page(chosen, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with matplotlib.rc_context({"text.usetex": True}):  # the user's style must not reach the report
        chosen.report(path, title="A & <i>B</i>")
        assert matplotlib.rcParams["text.usetex"]
    return path


@pytest.fixture
def unrendered(monkeypatch):
    """Draws each plot, but skips the slow layout."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **options: None)


def anchors(text):
    return re.findall(r'<section id="(\w+)"', text)


@computing()
def topics(*arguments, **options):
    return [finding.topic for finding in review(iwls.glm(*arguments, **options)._model).findings]


def test_the_page_holds_every_section_and_needs_nothing_else(page, chosen):
    text = page.read_text(encoding="utf-8")
    assert anchors(text) == ["findings", "model", "coefficients", "search", "tests", "effects", "diagnostics"]
    assert f">{np.exp(chosen.params['x']):.3f}<" in text
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:src|href)="(.*?)"', text))
    assert list(page.parent.iterdir()) == [page]


def test_names_stay_text(page):
    text = page.read_text(encoding="utf-8")
    assert not re.search("<script|<b>|<i>|customer", text)
    assert "&lt;script&gt;" in text
    images = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,(.*?)"', text)]
    assert any("$x$ <b>日本" in words for image in images for words in image.itertext())


PROBE = """<iframe src="report.html" style="width:{width}px;border:0" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({{
  title: page.querySelector('h1').textContent, scripts: page.scripts.length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  images: [...page.images].map(image => image.naturalWidth > 0 && image.width > 280)}})"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the path")
@pytest.mark.parametrize("width", [360, 1200])
def test_a_browser_shows_it(page, tmp_path, width):
    shutil.copy(page, tmp_path)
    (probe := tmp_path / "probe.html").write_text(PROBE.format(width=width))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    found = json.loads(ElementTree.fromstring(re.search("<body>.*</body>", dom, re.S)[0]).text)
    images = [True] * page.read_text(encoding="utf-8").count("<img")
    assert found == {"title": "A & <i>B</i>", "scripts": 0, "overflow": 0, "images": images}


@pytest.mark.parametrize(
    ("formula", "family", "suited"),
    [
        ("size ~ 1", "gaussian", "Distribution"),
        ("size ~ x - 1", "gamma", "Spread"),
        ("wide ~ x", "negative_binomial", "Counts"),
        ("wide ~ x", "quasipoisson", "Lift"),
        ("cbind(count, wide) ~ x", "binomial", "ROC curve"),
    ],
)
def test_each_family_gets_its_diagnostics(formula, family, suited, table, tmp_path, unrendered):
    link = "log" if family == "gamma" else None
    iwls.glm(formula, table, family, link=link).report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"<h3>{suited}</h3>" in text and "Not drawn" not in text


def test_a_perfectly_separated_fit_is_reported(table, tmp_path, unrendered):
    with pytest.warns(iwls.IwlsWarning):
        fit = iwls.glm("I(x > 0) ~ x + I(2 * x)", table, "binomial")
    fit.report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<h3>Separation</h3>" in text and "<h3>Aliasing</h3>" in text


def test_a_loaded_model_gets_what_needs_no_rows(chosen, tmp_path, unrendered):
    chosen.save(tmp_path / "model.json")
    iwls.load(tmp_path / "model.json").report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert anchors(text) == ["findings", "model", "coefficients", "search", "tests"]
    assert "holds no rows" in text


def test_findings_are_raised_only_where_they_were_planted(table):
    assert topics("count ~ x", table, "poisson") == []
    assert "overdispersion" in topics("wide ~ x", table, "poisson")
    assert topics("wide ~ x", table, "negative_binomial") == []
    assert "excess zeros" in topics("zeros ~ x", table, "poisson")
    assert topics("event ~ x", table.assign(x=table["x"].shift()), "binomial") == ["dropped rows"]


def test_weights_on_a_binary_response_are_not_taken_for_overdispersion(table):
    assert topics("event ~ x", table, "binomial", weights=1 + table["count"] % 4) == []


def test_fractional_counts_still_get_residuals(table, tmp_path, unrendered):
    with pytest.warns(iwls.IwlsWarning, match="not an integer"):
        fit = iwls.glm("size ~ x", table, "poisson")
    fit.report(tmp_path / "r.html")
    assert "<h3>Residuals</h3>" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_an_influential_row_is_named_by_position(table):
    data = table.copy()
    data.loc["customer 17", ["x", "size"]] = [12, -40]
    with computing():
        (finding,) = review(iwls.glm("size ~ x", data)._model).findings
    assert "row 17 " in finding.message


def test_robust_fits_get_robust_tests(table):
    fit = iwls.glm("wide ~ x", table, "poisson").robust()
    columns = {column.title: column.cells for column in sections.tests(fit).table}
    assert columns["Chi-square"] == [f"{fit.tvalues['x'] ** 2:.2f}"]


def test_many_terms_give_a_bounded_report(tmp_path, unrendered):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 200))).add_prefix("x")
    iwls.glm("x0 ~ .", data).report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert text.count("<img") <= 20 and "Of 199 effects, 10 are shown" in text


def test_a_failure_leaves_the_old_file(chosen, tmp_path, monkeypatch):
    (path := tmp_path / "r.html").write_text("old")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(iwls.IwlsError, match=r"\[plot\]"):
        chosen.report(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_pyplot_is_not_used(chosen, tmp_path, monkeypatch, unrendered):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    chosen.report(tmp_path / "r.html")
    assert "Not drawn" not in (tmp_path / "r.html").read_text(encoding="utf-8")

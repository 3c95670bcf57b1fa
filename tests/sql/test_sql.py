import sqlite3
import warnings
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

import iwls
from iwls.design.operations import NUMERIC_FUNCTIONS
from iwls.links import LINKS
from iwls.sql.functions import FUNCTIONS, INVERSE_LINKS

ODD = 'it\'s "odd"; --'


def table(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(-3, 3, rows).round(2),
            "z": rng.uniform(0.5, 9, rows),
            "i": rng.integers(-7, 8, rows),
            "k": rng.integers(1, 5, rows),
            "g": rng.choice(["a", "b", "c"], rows),
            "h": rng.choice(["a", "b"], rows),
            "flag": rng.random(rows) < 0.5,
            ODD: rng.choice(["x'); --", "back\\slash", "é"], rows),
        }
    )
    return frame.assign(y=rng.poisson(3, rows), event=rng.random(rows) < 0.3)


DATA = table(300, 0)
NEW = table(60, 1).astype({"i": "Int64", "flag": "boolean"}).assign(x=lambda frame: frame.x * 1.5)
for row, name in enumerate(["x", "z", "i", "g", "h", "flag"]):
    NEW.loc[row, name] = None


def scored(fit, frame, dialect, **options):
    query = f"SELECT {fit.to_sql(dialect, **options)} FROM t"
    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as database:
        if dialect == "sqlite":
            frame.to_sql("t", database)
        else:
            database.register("t", frame)
        return np.array(database.execute(query).fetchall(), float)[:, 0]


def agrees(fit, frame=NEW, which="mean", **options):
    wanted = fit.predict(frame, which)
    for dialect in ("sqlite", "duckdb"):
        np.testing.assert_allclose(scored(fit, frame, dialect, which=which, **options), wanted, rtol=1e-9)


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=iwls.IwlsWarning):
        return iwls.glm(*arguments, **options)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "g * x + h:z + flag + factor(k)",
        "0 + g:h + x:z:flag",
        f"`{ODD}` + offset(log(z))",
        "I(i / k) + I(i %% k) + I(i %/% k) + I(-x^2) + I(z^x) + I(x - (-2))",
        "I(z - (i - x)) + I(k^-1)",
        "log(z) + log(z + 1, 3) + log1p(z) + log2(k) + floor(log10(10^k)) + exp(x)",
        "expm1(z / 1e5) + sqrt(z) + log1p(x / 1e4)",
        "abs(x) + sign(i) + sin(x) + cos(x) + tan(x / 9) + tanh(x) + floor(x) + ceiling(z) + trunc(x)",
        "round(i / 2) + round(x, 1) + round(z * 9, -1) + pmin(x, 1) + pmax(x, i, z)",
        "scale(x) + poly(z, 3) + poly(i, 2, raw=TRUE)",
        "poly(z, 12)",
        "bs(x, df=6) + ns(z, df=3):g + bs(i, knots=c(0, 2), degree=1)",
        "ns(x, 2):poly(z, 2)",
        "cut(x, 4) + cut(z, c(-Inf, 2, 5, Inf)) + cut(i, c(-5, 0, 5), right=FALSE, include.lowest=TRUE)",
        'cut(i, c(-7, 0, 7), c("low", "high"), include.lowest=TRUE) + cut(z, c(0, 3, 6, 9), labels=FALSE)',
        'relevel(g, "b") + C(h, Treatment("b")) + factor(k / 10 + 0.2) + factor(flag)',
        'factor(g, levels=c("c", "a", "b"), labels=c("u", "v", "u")) + as.numeric(factor(h))',
        "as.numeric(flag) + as.numeric(x)",
        'I(x > 0 & g != "a") + I(!flag | i <= 2) + I(g == h) + I(k == 2) + I(flag * x)',
        'I(g %in% c("a", "c")) + I(i %in% c(1, 2, NA)) + is.na(z) + ifelse(is.na(x), 0, x)',
        'ifelse(x > 0, "up", ifelse(flag, g, "down")) + ifelse(i > 0, flag, FALSE)',
        'ifelse(k > 2, "many", 1) + ifelse(flag, g, h)',
    ],
)
def test_terms(terms):
    agrees(quietly(f"y ~ {terms}", DATA, "poisson"))


def test_every_function_and_link_is_covered():
    assert FUNCTIONS.keys() == NUMERIC_FUNCTIONS.keys()
    assert INVERSE_LINKS.keys() == LINKS.keys()


@pytest.mark.parametrize("link", LINKS)
def test_links(link):
    if link in ("logit", "probit", "cloglog", "cauchit"):
        fit = iwls.glm("event ~ g + offset(x / 3)", DATA, "binomial", link=link)
        agrees(fit, NEW.assign(x=NEW.x * 20))
    else:
        agrees(iwls.glm("z ~ g + x", DATA, "gamma", link=link))


def test_offset_and_exposure():
    agrees(iwls.glm("y ~ g", DATA, "poisson", offset="x", exposure="z"), which="linear")
    with pytest.raises(iwls.IwlsError, match="array"):
        iwls.glm("y ~ g", DATA, "poisson", offset=DATA.x.to_numpy()).to_sql()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_unseen_levels_and_impossible_values_are_null(dialect):
    fit = iwls.glm("y ~ g + factor(k) + log(z)", DATA, "poisson")
    rows = pd.DataFrame({"g": ["new", "a", "a", "a"], "k": [1, 9, 1, 1], "z": [1, 1, -1, 1]})
    assert np.isnan(scored(fit, rows, dialect)).tolist() == [True, True, True, False]


def test_sqlite_text_in_a_number_column_is_not_zero():
    fit = iwls.glm("y ~ x", DATA)
    found = scored(fit, pd.DataFrame({"x": ["", "NA", "1.5"]}), "sqlite")
    np.testing.assert_allclose(found, [np.nan, np.nan, fit.params @ [1, 1.5]])


@pytest.mark.parametrize("which", ["mean", "linear"])
def test_aliased_separated_and_boundary_fits(which):
    data = DATA[(DATA.g != "c") | (DATA.h != "b")]
    agrees(quietly("y ~ g * h + x", data, "poisson"), which=which)
    fit = quietly("event ~ g + x", DATA.assign(event=DATA.event | (DATA.g == "b")), "binomial")
    assert fit.separated
    agrees(fit, which=which)
    fit = quietly("y ~ g", DATA.assign(y=DATA.y * (DATA.g != "b")), "poisson", link="identity")
    assert fit.boundary
    agrees(fit, which=which)


def test_dates():
    data = DATA.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.i * 30, "D"))
    agrees(iwls.glm('y ~ day + I(day > "2024-03-01")', data, "poisson"), data, dates="day")


def test_more_terms_than_a_database_allows_in_a_row():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(1300, 47))).add_prefix("v").rename(columns={"v0": "y"})
    fit = iwls.glm("y ~ .^2", data)
    assert len(fit.terms) > 1000
    agrees(fit, data[:5])


@pytest.mark.parametrize("dialect", [None, "postgres", "mysql", "bigquery", "snowflake", "spark", "tsql"])
def test_names_and_labels_stay_text_in_other_dialects(dialect):
    tree = sqlglot.parse_one(iwls.glm(f"y ~ `{ODD}` + log2(z)", DATA).to_sql(dialect), dialect)
    assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {ODD, "z"}
    assert {part.name for part in tree.find_all(sqlglot.exp.Literal) if part.is_string} == set(DATA[ODD])


def test_bad_options():
    with pytest.raises(iwls.IwlsError, match="duckdb"):
        iwls.glm("y ~ x", DATA).to_sql("goosedb")

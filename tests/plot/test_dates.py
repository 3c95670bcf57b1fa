"""Dates enter a model as days, but are shown as dates."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import iwls
from iwls import plot

DAYS = pd.to_datetime(["2021-03-01", "2022-07-15", "2024-11-30"])
DATA = pd.DataFrame({"day": DAYS.repeat(20), "x": np.arange(60) % 7, "y": np.arange(60) % 4})


def streamed(path, write):
    write(path, index=False)
    iwls.set_memory_budget(0)
    return path


SOURCES = {
    "pandas": lambda _: DATA,
    "objects": lambda _: DATA.assign(day=DATA["day"].dt.date),
    "lists": lambda _: DATA.to_dict("list"),
    "arrow": lambda _: pa.table(DATA),
    "polars": lambda _: pl.from_pandas(DATA),
    "query": lambda _: pl.from_pandas(DATA).lazy(),
    "dask": lambda _: dd.from_pandas(DATA, npartitions=2),
    "parquet": lambda folder: streamed(folder / "data.parquet", DATA.to_parquet),
    "text": lambda folder: streamed(folder / "data.csv", DATA.to_csv),
}


@pytest.mark.parametrize("source", SOURCES)
def test_tables_show_dates(source, tmp_path):
    try:
        fit = iwls.glm("y ~ day + x", SOURCES[source](tmp_path), "poisson")
        assert fit.margins("x", by="day")["day"].tolist() == DAYS.tolist()
        grid = fit.adjusted_predictions(["day", "x"])
    finally:
        iwls.set_memory_budget(None)
    assert [grid["day"].min(), grid["day"].max(), grid["x"].max()] == [DAYS[0], DAYS[-1], 6]
    np.testing.assert_allclose(fit.predict(grid), grid["estimate"])


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit, ax: plot.effect(fit, "day", ax=ax),
        lambda fit, ax: plot.effect(fit, "x", by="day", ax=ax),
        lambda fit, ax: plot.residuals(fit, "day", ax=ax),
        lambda fit, ax: plot.actual_expected(fit, "day", ax=ax),
        lambda fit, ax: plot.histogram(DATA, "day", ax=ax),
        lambda fit, ax: plot.spine(DATA, "y", "day", ax=ax),
    ],
)
def test_plots_show_dates(draw, new):
    ax = draw(iwls.glm("y ~ day + x", DATA, "poisson"), new())
    texts = [*ax.get_xticklabels(), *(ax.get_legend().get_texts() if ax.get_legend() else ())]
    assert any("2022" in text.get_text() for text in texts)

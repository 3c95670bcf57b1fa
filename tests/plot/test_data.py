import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import iwls
from iwls import plot


def test_counts_get_a_bar_each(new, table):
    bars = plot.histogram(table, "count", ax=new()).patches
    assert {round(bar.get_center()[0]): bar.get_height() for bar in bars} == table[
        "count"
    ].value_counts().to_dict()


def test_measurements_get_equal_bins(new, table):
    heights, _ = np.histogram(table["size"], 12, weights=table["years"])
    bars = plot.histogram(table, "size", bins=12, weights="years", ax=new()).patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], heights[heights > 0])


def test_the_areas_of_a_spine_plot_are_the_shares_of_the_cells(new, table):
    bars = plot.spine(table, "event", "group", ax=new()).patches
    shares = pd.crosstab(table["event"], table["group"], normalize=True).to_numpy().ravel()
    np.testing.assert_allclose([bar.get_width() * bar.get_height() for bar in bars], shares)


def test_weights_repeat_rows(new, table, drawn):
    repeated = table.loc[table.index.repeat(table["times"])]
    weighted = plot.spine(table, "count", "other", weights="times", ax=new())
    np.testing.assert_allclose(drawn(weighted), drawn(plot.spine(repeated, "count", "other", ax=new())))


def test_missing_values_are_left_out(new):
    bars = plot.histogram({"x": [2.5, np.nan, 2.5]}, "x", ax=new()).patches
    assert [(bar.get_center()[0], bar.get_height()) for bar in bars] == [(2.5, 2)]


def test_labels_stay_text(new):
    broken = r"$\frac{$"  # as mathematics, this would fail to draw
    ax = plot.spine({broken: ["_hidden", broken], "$x^$": [broken, "b"]}, broken, "$x^$", ax=new())
    ax.figure.savefig(io.BytesIO(), format="png")
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"_hidden", broken}


def test_without_axes_a_figure_is_opened_and_no_setting_changes(table):
    plt.switch_backend("Agg")
    before = dict(matplotlib.rcParams)
    ax = plot.histogram(table, "group")
    assert ax.figure is plt.gcf()
    plt.close(ax.figure)
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1.0, np.inf], {}, "x has the value inf"),
        ([np.nan, np.nan], {}, "nothing to plot"),
        ([1, 2], {"weights": [1, -1]}, "not negative"),
        ([1, 2], {"bins": 0}, "bins must be"),
        ([1, 2], {"ax": "left"}, "ax must be"),
    ],
)
def test_bad_input(values, options, message):
    with pytest.raises(iwls.IwlsError, match=message):
        plot.histogram({"x": values}, "x", **options)

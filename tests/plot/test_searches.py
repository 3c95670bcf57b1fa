import numpy as np
import pytest

import iwls
from iwls import plot

FORMULA = "count ~ x * group + other + times"


@pytest.fixture(scope="module")
def full(table):
    return iwls.glm(FORMULA, table, "poisson", exposure="years")


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_path_runs_from_the_first_aic_to_the_chosen_one(new, full):
    chosen = full.step()
    ax = plot.search_path(chosen, ax=new())
    np.testing.assert_allclose(ax.lines[0].get_xdata()[[0, -1]], [full.aic, chosen.aic])
    assert row_labels(ax) == chosen.search.path["move"].tolist()


def test_the_grid_holds_each_model_s_terms(new, full):
    subsets = full.best_subsets(top=5)
    ax = plot.top_models(subsets, ax=new())
    cells = {(round(bar.get_center()[0]), row_labels(ax)[round(bar.get_center()[1])]) for bar in ax.patches}
    assert cells == {(rank, term) for rank, terms in enumerate(subsets.table["terms"]) for term in terms}


def test_inclusion_bars_are_the_rates(new, full):
    validation = full.step().validate(bootstrap=8, folds=0, split=0)
    ax = plot.inclusion(validation, ax=new())
    assert dict(zip(row_labels(ax), (bar.get_width() for bar in ax.patches), strict=True)) == dict(
        validation.inclusion
    )


@pytest.mark.parametrize("penalties", [None, [0.0, 0.1, 0.01], [0.01]])
def test_the_penalty_path_names_the_largest_coefficients(new, table, penalties):
    path = iwls.elastic_net(FORMULA, table, "poisson", penalties=penalties, folds=2)
    ax = plot.penalty_path(path, top=2, ax=new())
    ax.figure.draw_without_rendering()
    largest = path.coefs.loc[path.penalties.min()].drop("Intercept").abs().nlargest(2)
    assert {text.get_text() for text in ax.texts} == set(largest.index)
    assert plot.penalty_cv(path, ax=new()).lines[-1].get_ydata().min() == path.cv["deviance"].min()

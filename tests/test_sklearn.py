import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import iwls
from iwls.sklearn import GLMClassifier, GLMRegressor

CLUB = iwls.datasets.book_club()
NO_PENALTY = {"alpha": 0} if "alpha" in LogisticRegression().get_params() else {"C": 1e12}
NUMBERS = CLUB[["amount", "last", "freq"]]


@pytest.mark.filterwarnings("ignore::iwls.IwlsWarning")
@parametrize_with_checks([GLMRegressor(), GLMRegressor(family="poisson", selection="step"), GLMClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs", "y"),
    [
        (GLMRegressor(family="poisson"), PoissonRegressor(alpha=0), CLUB.child),
        (GLMClassifier(), LogisticRegression(**NO_PENALTY), CLUB.choice),
    ],
)
def test_pipelines_agree_with_scikit_learn(ours, theirs, y):
    theirs.set_params(solver="newton-cholesky", tol=1e-12)
    ours, theirs = (make_pipeline(StandardScaler(), step).fit(NUMBERS, y)[-1] for step in (ours, theirs))
    np.testing.assert_allclose(ours.coef_, theirs.coef_.ravel(), rtol=1e-6)


def test_formula_with_labels_and_selection():
    terms = "gender * (amount + last) + freq"
    model = GLMRegressor(f"child ~ {terms}", family="poisson", selection="step").fit(CLUB, CLUB.child)
    direct = iwls.glm(f"child ~ {terms}", CLUB, "poisson").step()
    np.testing.assert_allclose(model.predict(CLUB), direct.predict())


def test_grid_search_and_scorers():
    grid = {"formula": ["1", "last + gender"], "selection": [None, "best_subsets"]}
    search = GridSearchCV(GLMRegressor(family="poisson"), grid, cv=3).fit(CLUB, CLUB.child)
    assert search.best_params_["formula"] == "last + gender"
    assert cross_val_score(GLMClassifier(), NUMBERS, CLUB.choice, scoring="roc_auc", cv=3).min() > 0.5


def test_a_column_called_y_and_an_exposure():
    X = NUMBERS.rename(columns={"last": "y"})
    model = GLMRegressor(family="poisson", exposure="freq").fit(X, CLUB.child)
    assert model.fit_.terms == ["amount", "y"]
    np.testing.assert_allclose(model.predict(X.assign(freq=2 * X.freq)), 2 * model.predict(X))


def test_pickles_hold_no_rows():
    model = GLMRegressor(family="poisson", selection="step")
    small, large = (clone(model).fit(NUMBERS[:rows], CLUB.child[:rows]) for rows in (100, None))
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 1000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(large)).predict(NUMBERS), large.predict(NUMBERS))


def test_missing_values_are_refused():
    gappy = NUMBERS.mask(NUMBERS.iloc[0] == NUMBERS)
    with pytest.raises(iwls.IwlsError, match="SimpleImputer"):
        GLMRegressor().fit(gappy, CLUB.child)
    with pytest.raises(iwls.IwlsError, match="SimpleImputer"):
        GLMClassifier().fit(NUMBERS, CLUB.choice).predict(gappy)

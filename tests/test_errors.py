import numpy as np
import pytest

import iwls
from iwls.errors import IwlsError, IwlsWarning, choose, flag, listing, optional, suggestion


def test_a_warning_points_at_the_users_line():
    data = {"y": [1.0, 3, 2, 5], "x": [1.0, 2, 3, 4]}
    with pytest.warns(IwlsWarning, match="also on the right") as caught:
        iwls.glm("y ~ x + y", data)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_long_list_is_cut_short():
    assert listing(range(3), 3) == "0, 1, 2"
    assert listing(range(1503), 3) == "0, 1, 2 and 1,500 more"


@pytest.mark.parametrize(
    ("known", "sentence"),
    [
        (["Weight", "age"], "Did you mean 'Weight'?"),
        (["a", "b"], "Choose from: a, b."),
        ([], "There are none."),
    ],
)
def test_suggestions(known, sentence):
    assert suggestion("WIEGHT", known) == sentence


def test_a_choice_is_text_in_any_letter_case():
    assert choose("kind", "hc1", ["HC0", "HC1"]) == "HC1"
    with pytest.raises(IwlsError, match=r"Unknown kind 1\. Choose from: HC0, HC1"):
        choose("kind", 1, ["HC0", "HC1"])


@pytest.mark.parametrize("given", ["no", 0.05, 2, None])
def test_a_switch_refuses_what_is_merely_truthy_or_falsy(given):
    assert flag("raw", np.True_) is True
    with pytest.raises(IwlsError, match="raw must be True or False"):
        flag("raw", given)


def test_a_missing_package_is_named_with_its_extra():
    with pytest.raises(IwlsError, match=r"needs no_such_package\..*\[plot\]"):
        optional("no_such_package.part", "plot")

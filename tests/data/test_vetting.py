import pytest

import iwls
from iwls.data.vetting import vet_labels
from iwls.errors import IwlsError, IwlsWarning

pytestmark = pytest.mark.filterwarnings("error")
MANY = [str(number) for number in range(100, 130)]


def counts(labels):
    return dict.fromkeys(labels.split("|") if isinstance(labels, str) else labels, 5)


@pytest.mark.parametrize(
    "labels",
    [
        "male|female",
        "18-25|26-40|41+",
        "1st|2nd|3rd|Crew",
        "0|1|2|3+",
        "1|2|3|4 or more",
        "<1l|1-1.5l|1.5-2l|>2l",
        "0-39g/day|40-79|80-119|120+",
        "1|2|3A|3B|4",
        "36 months|60 months",
        "placebo|10mg|20mg",
        "None|Partial|Total",
        "2019-20|2020-21|2021-22",
        "A1|A2|B1",
        MANY,
    ],
)
def test_ordinary_labels_pass(labels):
    assert vet_labels("x", counts(labels), False) is None


@pytest.mark.parametrize(
    ("labels", "quoted"),
    [
        ("0|1|oops", "oops"),
        ([*MANY, "#DIV/0!"], "#DIV/0!"),
        ([*MANY, "<5"], "<5"),
        ([*MANY, "12O"], "12O"),
        ([f"{number} kg" for number in MANY], "100 kg"),
        ([f"{number}K" for number in MANY], "100K"),
        ([f"{number}%" for number in MANY], "100%"),
        ("$5|$7|$9", "$5"),
        ("950|1,200", "1,200"),
        ("1.5|2.5", "1.5"),
        ("01/02/2024|03/04/2024", "01/02/2024"),
        ("2024-01-02|2024-01-03|soon", "soon"),
        ("5 Jan 2024|Feb 6, 2024", "5 Jan 2024"),
    ],
)
def test_numbers_and_dates_are_refused_unless_asked_for(labels, quoted):
    with pytest.raises(IwlsError, match=r"factor\(`my x`\)") as caught:
        vet_labels("my x", counts(labels), False)
    assert repr(quoted) in str(caught.value)
    vet_labels("my x", counts(labels), True)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("Male|male|female", "'Male' and 'male'"),
        ("a|a ", "'a' and 'a '"),
        ("male|male.", "'male' and 'male.'"),
        ("a|b|N/A", "'N/A'"),
        ("men|women|Total", "'Total'"),
        ("10 mg|20 mg|40 mg", "used as a factor"),
    ],
)
def test_doubtful_labels_are_reported(labels, message):
    with pytest.warns(IwlsWarning, match=message):
        vet_labels("x", counts(labels), False)


def test_a_totals_row_is_refused():
    with pytest.raises(IwlsError, match="totals row"):
        vet_labels("x", {"a": 4, "b": 4, "Grand Total": 1}, False)


def test_an_error_cell_among_labels_is_reported():
    with pytest.warns(iwls.IwlsWarning, match="#REF!"):
        iwls.glm("y ~ g", {"y": [1, 2, 4, 3, 5], "g": ["a", "a", "b", "b", "#REF!"]})

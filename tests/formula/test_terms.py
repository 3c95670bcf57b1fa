"""Random formulas against R's results, which r_terms.R wrote."""

import json
from pathlib import Path

import pytest

from iwls.errors import IwlsError
from iwls.formula import addable, codings, droppable, parse_formula, parse_scope, update_formula

CASES = json.loads(Path(__file__).with_name("r_terms.json").read_text())
COLUMNS = ("y", "a", "x", "b", "z", "g")


def labels(terms):
    return [term.label for term in terms]


def parsed(cases):
    """The cases with their formulas, except the few in which R drops terms after an empty left side."""
    found = []
    for case in cases:
        try:
            found.append((case, parse_formula(case["text"], COLUMNS)))
        except IwlsError as error:
            assert "no term on the left" in str(error)
    assert len(found) > 0.9 * len(cases)
    return found


@pytest.fixture(scope="module")
def cases():
    return parsed(CASES)


def test_terms_and_their_order(cases):
    for case, formula in cases:
        found = labels(formula.terms), formula.intercept, len(formula.offsets)
        assert found == (case["labels"], case["intercept"], case["offsets"]), case["text"]


def test_text_parses_back_with_the_same_labels(cases):
    for _, formula in cases:
        for version in (formula, formula.with_terms(formula.terms[::-1])):
            again = parse_formula(version.text, (*COLUMNS, "more"))
            assert again == version
            assert labels(again.terms) == labels(version.terms)


def test_contrasts_or_dummies(cases):
    for case, formula in cases:
        flags = codings(formula.terms, formula.intercept, lambda variable: variable.text in "abg")
        dummies = [
            sorted(v.text for v, contrast in zip(term.variables, row, strict=True) if not contrast)
            for term, row in zip(formula.terms, flags, strict=True)
        ]
        assert dummies == case["dummies"], case["text"]


def test_updates_and_moves(cases):
    for case, _ in cases:
        plain = parse_formula("y ~ " + " + ".join(["1", *case["labels"]]), COLUMNS)
        upper = parse_formula("y ~ " + " + ".join(["1", *case["upper"]]), COLUMNS).terms
        assert labels(droppable(plain.terms, ())) == case["droppable"], case
        assert labels(addable(plain.terms, upper)) == case["addable"], case
        if plain.terms:
            assert labels(update_formula(plain, case["change"], COLUMNS).terms) == case["updated"], case
            assert labels(parse_scope(case["change"][3:], plain, COLUMNS)) == case["updated"], case

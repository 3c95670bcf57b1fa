import pickle
import random
import warnings

import pytest

from iwls.errors import IwlsError, IwlsWarning
from iwls.formula import (
    Name,
    columns_of,
    droppable,
    mentioned_names,
    parse_expression,
    parse_formula,
    parse_scope,
    resolve_column,
    update_formula,
)

COLUMNS = ("y", "a", "b", "x", "amount", "unit price", "dose.mg", "lambda", "C", "I")


def parse(text, columns=COLUMNS):
    return parse_formula(text, columns)


def labels(formula):
    return [term.label for term in formula.terms]


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("np.log( x )", "log(x)"),
        ("x ** 2.0", "x^2L"),
        ('Q("unit price")', "`unit price`"),
        ("C(a)", "as.factor(`a`)"),
        ("C(a, Treatment('u'))", 'C(a, Treatment(reference="u"))'),
        ("C(a, Treatment)", "factor(a)"),
        ("bs(x, knots=[1, 2], include_intercept=True)", "bs(intercept=T, x, knots=1:2)"),
        ("poly(x, 2)", "poly(x, deg=2)"),
        ("np.where(x > np.pi, np.maximum(a, b), 0)", "ifelse(x > pi, pmax(a, b), 0)"),
        ("2 * x // 10", "(2 * x) %/% 10"),
        ("np.power(x, 2)", "x^2"),
        ("cut(x, (0, 5, 10))", "cut(x, seq(0, 10, length.out=3))"),
    ],
)
def test_spellings_are_equal(python, r):
    first, second = parse_expression(python, COLUMNS), parse_expression(r, COLUMNS)
    assert first == second
    assert (hash(first), first.key) == (hash(second), second.key)


def test_meanings_differ():
    texts = ["I(2*x^2)", "I((2*x)^2)", "x", "I(x)", "I(a == 1)", "I(a == '1')", "I(a == TRUE)"]
    assert len(parse("y ~ " + " + ".join(texts)).terms) == len(texts)


def test_labels_stay_as_written():
    text = "y ~ np.log( x ) + `a` + `unit price` + dose.mg + lambda + C + I + I(C^2) + (b>0)"
    assert parse(text).text == text
    expected = ["np.log( x )", "a", "`unit price`", "dose.mg", "lambda", "C", "I", "I(C^2)", "(b>0)"]
    assert labels(parse(text)) == expected


@pytest.mark.parametrize(
    "name", ["a`b", "a\\", ".", "TRUE", "NA", "pi", "T", "1", "2x", "", "größe", "आय", "a\nb"]
)
def test_any_column_name_survives_the_dot(name):
    formula = parse("y ~ .", ("y", name))
    assert formula.variables == (Name(name),)
    assert parse(formula.text, ("y", name)) == formula


def test_dot_leaves_out_the_response_and_reserved_columns():
    formula = parse_formula("cbind(s, n - s) ~ .", ("s", "a", "n", "w", "b"), ("w",))
    assert formula.text == "cbind(s, n - s) ~ a + b"
    assert columns_of(formula.response, *formula.variables) == ("s", "n", "a", "b")


def test_letter_case_resolves_unless_ambiguous():
    assert parse("Y ~ log(AMOUNT) + Q('Unit Price')").text == "y ~ log(amount) + `unit price`"
    assert resolve_column("Amount", COLUMNS, "weights") == "amount"
    with pytest.raises(IwlsError, match="any of 'ab', 'AB'"):
        parse("y ~ Ab", ("y", "ab", "AB"))
    with pytest.raises(IwlsError, match=r"given as weights. Did you mean 'amount'"):
        resolve_column("amont", COLUMNS, "weights")


def test_the_response_on_the_right_is_dropped_with_a_warning_each_time():
    for _ in range(2):
        with pytest.warns(IwlsWarning, match="response y"):
            assert labels(parse("y ~ y + x")) == ["x"]


def test_updates():
    formula = parse("y > 0 ~ a * b + offset(log(x)) - 1")
    for change, text in {
        ". ~ . - a:b": "y > 0 ~ a + b + offset(log(x)) - 1",
        "~ . + 1 - offset(log(x))": "y > 0 ~ a + b + a:b",
        "I(2 * .) ~ a": "I(2 * (y > 0)) ~ a",
        ". ~ (. - a:b)^2": "y > 0 ~ a + b + a:b + offset(log(x)) - 1",
        ". ~ 1": "y > 0 ~ 1",
    }.items():
        assert update_formula(formula, change, COLUMNS).text == text
    assert [term.label for term in parse_scope(". + x", formula, COLUMNS)] == ["a", "b", "x", "a:b"]
    assert parse_scope("~ 1", formula, COLUMNS) == ()


def test_terms_are_sets():
    (ab,), (ba,), (a,) = parse("y ~ a:b").terms, parse("y ~ b:a").terms, parse("y ~ a").terms
    assert len({ab, ba}) == 1
    assert (ab.contains(a), a.contains(ab), ab.contains(ba)) == (True, False, False)
    assert droppable([a, ab], [ba]) == []
    assert labels(parse("y ~ a * b").with_terms([ba, *parse("y ~ b").terms])) == ["b", "b:a"]


def test_formulas_pickle():
    formula = parse("log(y) ~ a * bs(x, knots=c(1, 2)) + I(-x > 0) + offset(b)")
    again = pickle.loads(pickle.dumps(formula))
    assert (again, hash(again), labels(again)) == (formula, hash(formula), labels(formula))


def test_mentioned_names():
    text = "y ~ . + bs(x, df=4, intercept=TRUE) + `a b` + Q('c d') + C(g, Treatment('u')) + x + (oops"
    assert mentioned_names(text) == ("y", "x", "a b", "c d", "g", "oops")


def test_an_error_points_at_the_place():
    with pytest.raises(IwlsError) as caught:
        parse("y ~ a + log(amont)")
    assert str(caught.value).splitlines() == [
        "The data has no column 'amont'. Did you mean 'amount'?",
        "  y ~ a + log(amont)",
        "              ^^^^^",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "must be text"),
        ("", "formula ends"),
        ("a + b", "needs a response"),
        ("~ a", "needs a response"),
        ("y = a", "Write '~'"),
        ("y ~ a ~ b", "one '~'"),
        ("y ~ a +", "formula ends"),
        ("y ~ log(a", "never closed"),
        ("y ~ `a", "never closed"),
        ("y ~ unit price", "backticks"),
        ("y ~ a \u2212 1", "no meaning"),
        ("y ~ 2 * a", "inside I"),
        ("y ~ 'amount'", "For the column, write amount"),
        ("y ~ x^0.5", r"use I\("),
        ("y ~ 1 * a", "no term on the left"),
        ("y ~ a + (1 | b)", "Random effects"),
        ("y ~ lg(x)", "Did you mean 'log'"),
        ("y ~ I(x - mean(x))", "scale=FALSE"),
        ("y ~ I(0 < x < 1)", "chained"),
        ("y ~ log()", "'x' is missing"),
        ("y ~ sqrt(x, 2)", "Too many"),
        ("y ~ bs(x, dof=4)", "no argument 'dof'"),
        ("y ~ bs(x, df=2)", "df of 3 or more"),
        ("y ~ bs(x, knots=a)", "Expected a constant"),
        ("y ~ poly(x, 2.5)", "whole number"),
        ("y ~ cut(x, c(1, 1))", "different numbers"),
        ("y ~ cut(x, 3, labels=c('u'))", "3 labels"),
        ("y ~ C(a, Sum)", "treatment contrasts"),
        ("y ~ a:offset(x)", "interaction"),
        ("y ~ log(offset(x))", "term of its own"),
        ("y ~ cbind(a, b)", "whole response"),
        ("y ~ log(.)", "Name a column"),
        ("1 ~ a", "must use a column"),
        ("y ~ open('f', 'w')", "no function 'open'"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(IwlsError, match=message):
        parse(text)


MANY = ("y", *(f"x{i}" for i in range(5000)))


@pytest.mark.parametrize(
    ("text", "width", "message"),
    [
        ("y ~ .^10", 61, "too many terms"),
        ("y ~ .:.", 5001, "too many terms"),
        ("y ~ " + "(" * 10_000 + "x0" + ")" * 10_000, 2, "nested too deeply"),
        ("y ~ " + "-" * 10_000 + "x0", 2, "nested too deeply"),
        ("y ~ I(" + "x0 + " * 10_000 + "1)", 2, "too long"),
        ("y ~ " + "x0 + " * 300_000 + "1", 2, "too long"),
        ("y ~ " + ":".join(MANY[1:]), 5001, "too many variables"),
        ("y ~ cut(x0, 1:1e15)", 2, "too long"),
        ("y ~ cut(x0, c(" + "1:9999, " * 10_000 + "1))", 2, "too long"),
        ("y ~ " + "`\\" * 100_000, 2, "never closed"),
    ],
    ids=range(10),
)
def test_limits(text, width, message):
    with pytest.raises(IwlsError, match=message) as caught:
        parse(text, MANY[:width])
    assert len(str(caught.value)) < 500


def test_long_sums_need_no_recursion():
    formula = parse("y ~ " + " + ".join(MANY[1:]), MANY)
    assert formula == parse("y ~ .", MANY)
    assert len(update_formula(formula, ". ~ . - x7", MANY).terms) == 4999


WORDS = """y a b x . 0 1 2 -1 1e999 .5 'u' `a` TRUE NA pi + + - * : / ^ ** %in% %% % ~ ( ( ) ) [ ] , = == <
! & | " ` \\ é log( I( C( Q( c( bs( ns( cut( poly( seq( offset( cbind( factor( Treatment( np.power(
df= knots= labels= by=""".split()  # noqa: SIM905


def test_any_text_gives_a_model_or_an_error():
    rng, models = random.Random(1), 0
    valid = "y ~ a * bs( x , knots= c( 1 , 2 ) ) + I( b > 1 ) + cut( x , seq( 0 , 2 , by= 1 ) ) + C( a )"
    for _ in range(6000):
        words = rng.choice([valid, "y ~ a + b", "log( y ) ~ . ^ 2 + offset( x )"]).split()
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(words) + 1)
            words[place : place + rng.randint(0, 1)] = rng.choices(WORDS, k=rng.randint(0, 2))
        with warnings.catch_warnings(action="ignore", category=IwlsWarning):
            mentioned_names(text := " ".join(words))
            try:
                formula = parse(text)
            except IwlsError:
                continue
            models += 1
            assert parse(formula.text) == formula, text
            assert parse(formula.with_terms(formula.terms).text) == formula, text
    assert models > 500

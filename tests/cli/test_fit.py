import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import iwls

SHARED = Path(__file__).parents[3] / "shared" / "data"
TEXTBOOK = "child ~ gender * (amount + first + last + freq)"
POISSON = ("fit", "club.csv", "child ~ gender + last + freq", "--family", "poisson")


def as_json(command, *arguments):
    return json.loads(command(*arguments, "--json").out, parse_constant=pytest.fail)


@pytest.mark.skipif(not SHARED.exists(), reason="the textbook's data are not part of this repository")
@pytest.mark.parametrize("name", ["BBBClub.csv", "BBBClub.rda"])
def test_the_textbook_job(command, name):
    out = command("fit", SHARED / name, TEXTBOOK, "--family", "poisson", "--step").out
    rows = {line.split("  ")[0]: line.split() for line in out.splitlines()}
    path = {"start": 2498.31132, "- gender:first": 2496.3496, "- gender:freq": 2494.49417}
    for move, aic in (path | {"- first": 2492.78095, "- freq": 2491.28009}).items():
        assert float(rows[move][-1]) == aic
    table = {
        "Intercept": (-1.401280, 0.141544),
        "gender[T.male]": (0.088767, 0.176459),
        "amount": (0.001307, 0.000620),
        "last": (0.189938, 0.016125),
        "gender[T.male]:amount": (-0.001684, 0.000788),
        "gender[T.male]:last": (0.038691, 0.020066),
    }
    for term, (estimate, error) in table.items():
        assert float(rows[term][1]) == estimate
        # The published errors come from the weights of the last iteration but one.
        assert float(rows[term][2]) == pytest.approx(error, rel=2e-5)
    for words in ("1810.1 on 1299", "1123.4 on 1294", "-1239.6", "0.4104"):
        assert words in out


def test_json_matches_the_library(command, club):
    options = "--exposure amount --anova 2 --drop1 --ratios --profile --margins --alpha 0.1 --threads 1"
    found = as_json(command, *POISSON, *options.split())
    fit = iwls.glm(POISSON[2], club, "poisson", exposure="amount")
    assert [found[name] for name in ("formula", "nobs", "deviance", "aic")] == [
        fit.formula,
        fit.nobs,
        fit.deviance,
        fit.aic,
    ]
    pd.testing.assert_frame_equal(pd.DataFrame(found["coefficients"]), fit.tidy(alpha=0.1))
    ratios = fit.tidy(True, alpha=0.1, method="profile")
    np.testing.assert_allclose(pd.DataFrame(found["ratios"]).conf_low, ratios.conf_low)
    np.testing.assert_allclose(pd.DataFrame(found["anova"]).p_value, fit.anova(2).p_value)
    assert {"drop1", "margins", "profile"} < found.keys()


def test_json_tells_infinite_from_aliased(command, club):
    club.assign(child=club.child * (club.gender == "female")).to_csv("odd.csv", index=False)
    done = command("fit", "odd.csv", "child ~ gender + last + I(2 * last)", "--family", "poisson", "--json")
    estimates = [row["estimate"] for row in json.loads(done.out, parse_constant=pytest.fail)["coefficients"]]
    assert (estimates[1], estimates[3]) == ("-inf", None)
    assert done.err.startswith("Warning: Separation")
    assert "--method firth" in done.err


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ("--step --direction forward --upper .+art --lower last --criterion bic", "search"),
        ("--step --p-enter 0.01 --p-remove 0.02", "search"),
        ("--best-subsets --top 3 --criterion 3", "best_subsets"),
        ("--step --validate --bootstrap 3 --folds 2 --groups first", "validation"),
        ("--elastic-net --folds 3 --l1-ratio 0.5 --grouped", "elastic_net"),
        ("--elastic-net --penalty 0.1 --refit --anova", "anova"),
        ("--robust --method firth", "coefficients"),
    ],
)
def test_each_feature_in_both_forms(command, options, key):
    assert as_json(command, *POISSON, *options.split())[key]
    assert "Intercept" in command(*POISSON, *options.split()).out


def test_covariance_and_shape_options(command):
    assert as_json(command, *POISSON, "--cluster", "FIRST", "--robust", "hc1")["cov_type"].startswith("HC1, ")
    assert as_json(command, *POISSON[:4], "negative_binomial", "--theta", "2")["theta"] == 2


def test_file_options_folders_and_streaming_give_the_same_fit(command, club):
    wanted = as_json(command, *POISSON)["deviance"]
    gappy = pd.concat([club, club[:2].assign(last=-99)])
    gappy.to_csv("other.txt", sep="!", encoding="utf-16", index=False)
    club.to_parquet("folder", partition_cols=["gender"])
    for arguments in ("other.txt --sep ! --na -99 --encoding utf-16", "folder", "folder --memory 1kB"):
        assert as_json(command, "fit", *arguments.split(), *POISSON[2:])["deviance"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--famly poisson", "--family"),
        ("--link lag", "Unknown link"),
        ("--theta 2", "negative_binomial"),
        ("--upper x", "only with --step"),
        ("--step --best-subsets", "do not go together"),
        ("--step --criterion dic", "Unknown criterion"),
        ("--elastic-net --robust", "--refit"),
        ("--elastic-net --penalty 0.1 --folds 3", "which is given"),
        ("--ratios --link sqrt", "log"),
        ("--cluster nowhere", "nowhere"),
        ("--memory lots", "lots"),
        ("--save ./club.csv", "overwrite"),
        ("--save a --report a", "overwrite"),
        ("--save absent/m.json", "missing"),
    ],
)
def test_bad_input_is_one_message(command, options, words):
    done = command(*POISSON, *options.split(), status=2)
    assert not done.out
    assert done.err.count("\n") == 1
    assert words in done.err
    assert os.listdir() == ["club.csv"]


def test_interruption(command, monkeypatch):
    def interrupted(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(iwls, "glm", interrupted)
    assert command(*POISSON, status=130).err == "Interrupted.\n"


def test_version_and_demo(command):
    assert command("--version").out == f"iwls {iwls.__version__}\n"
    Path("iwls-demo.html").write_text("mine")
    assert "simulated" in command("demo").out
    assert Path("iwls-demo.html").read_text() == "mine"
    assert "<html" in Path("iwls-demo-2.html").read_text(encoding="utf-8")


def test_the_textbook_job_loads_nothing_heavy_and_survives_ascii(club):
    club.replace({"male": "männlich"}).to_csv("club.csv", index=False)
    program = [sys.executable, "-X", "importtime", "-m", "iwls", *POISSON, "--step", "--lower", "gender"]
    done = subprocess.run(
        program, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert r"m\xe4nnlich" in done.stdout
    loaded = {line.split()[-1].split(".")[0] for line in done.stderr.splitlines()}
    assert loaded.isdisjoint({"scipy", "numba", "rich", "matplotlib", "jinja2", "sqlglot", "dask"})


def test_a_closed_pipe_is_quiet(club):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "iwls", *POISSON], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_scheduler_gives_the_same_fit(command, club):
    club.to_parquet("club.parquet", row_group_size=400)
    wanted = as_json(command, *POISSON, "--step")
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        found = as_json(
            command, "fit", "club.parquet", *POISSON[2:], "--step", "--scheduler", cluster.scheduler_address
        )
    assert (found["formula"], found["aic"]) == (wanted["formula"], pytest.approx(wanted["aic"], rel=1e-9))


def test_the_demo_without_the_plot_extra_says_how_to_get_a_report(club):
    program = (
        "import sys; sys.modules.update(matplotlib=None, jinja2=None); from iwls.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "demo"], capture_output=True, text=True, check=True)
    assert "Intercept" in done.stdout
    assert 'pip install ".[plot]"' in done.stderr
    assert os.listdir() == ["club.csv"]

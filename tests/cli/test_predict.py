import csv
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iwls


@pytest.fixture
def fit(club):
    fit = iwls.glm("child ~ gender + last", club, "poisson")
    fit.save("m.json")
    return fit


def test_rows_stay_in_place_and_cells_as_written(command, fit):
    lines = ["id,gender,last,note", '007,male,1.50,"a, ""b""\nc"', "008,female,,NA", ",,,", "009,male,-2,"]
    Path("new.csv").write_text("\n".join(lines))
    done = command("predict", "m.json", "new.csv")
    first, last = fit.predict({"gender": "male", "last": [1.5, -2]})
    added = ["prediction", first, "", "", last]
    assert done.out == "".join(f"{line},{value}\n" for line, value in zip(lines, added, strict=True))
    assert "2 of 4 rows" in done.err


def test_no_cell_becomes_a_formula(command, club, fit):
    notes = ["=1+1", "+A1", "-1-A1", "@SUM(A1)", " =1", "x;=1", "-1.5", "+1e3", "-"]
    club[:9].assign(**{"=note": notes}).to_parquet("new.parquet")
    out = command("predict", "m.json", "new.parquet").out
    found = [row[-2] for row in csv.reader(io.StringIO(out))]
    assert found == ["'=note", *(f"'{note}" for note in notes[:5]), *notes[5:]]
    assert '"x;=1"' in out


@pytest.mark.parametrize("output", ["out.parquet", "out.tsv", "out.csv.gz"])
@pytest.mark.parametrize("source", ["club.csv", "club.parquet"])
def test_in_pieces(command, club, fit, source, output, monkeypatch):
    monkeypatch.setattr("iwls.data.files.chunks.CHUNK_BYTES", 5_000)
    monkeypatch.setattr("iwls.data.files.chunks.HEAD_BYTES", 5_000)
    club.to_parquet("club.parquet", row_group_size=200)
    iwls.set_memory_budget(0)
    command("predict", "m.json", source, "-o", output, "--intervals", "--which", "linear")
    found = iwls.read(output)
    assert found.gender.tolist() == club.gender.tolist()
    np.testing.assert_allclose(found.iloc[:, -4:], fit.predictions(club, "linear"), rtol=1e-13)


def test_row_names_and_an_exposure_that_was_an_array(command, club):
    iwls.glm("child ~ 1", club, "poisson", exposure=club.freq.to_numpy()).save("m.json")
    club.loc[[7, 2, 4], ["freq"]].to_parquet("new.parquet")
    assert "--exposure COL" in command("predict", "m.json", "new.parquet", status=2).err
    rows = list(
        csv.reader(io.StringIO(command("predict", "m.json", "new.parquet", "--exposure", "freq").out))
    )
    assert rows[0] == ["freq", "", "prediction"]
    assert float(rows[1][2]) == pytest.approx(club.freq[7] * club.child.sum() / club.freq.sum())


def test_scoring_twice_keeps_both(command, fit):
    command("predict", "m.json", "club.csv", "-o", "once.csv")
    assert command("predict", "m.json", "once.csv").out.split("\n")[0].endswith(",prediction,prediction_2")


def test_a_saved_elastic_net_predicts_at_the_chosen_penalty(command, club):
    options = "--family poisson --elastic-net --folds 3 --penalty min --save path.json"
    command("fit", "club.csv", "child ~ last + art", *options.split())
    found = pd.read_csv(io.StringIO(command("predict", "path.json", "club.csv").out))
    wanted = iwls.elastic_net("child ~ last + art", club, "poisson", folds=3).predict(club, "min")
    np.testing.assert_allclose(found.prediction, wanted)


def test_inputs_are_never_overwritten(command, club, fit):
    os.symlink("club.csv", "link.csv")
    os.link("club.csv", "hard.csv")
    for output in ("club.csv", "link.csv", "hard.csv", "m.json"):
        assert "overwrite" in command("predict", "m.json", "club.csv", "-o", output, status=2).err
    assert iwls.read("club.csv").equals(club)


def test_a_failure_leaves_the_old_output(command, club, fit):
    club.assign(gender="other").to_csv("new.csv")
    Path("out.csv").write_text("old")
    assert "'other'" in command("predict", "m.json", "new.csv", "-o", "out.csv", status=2).err
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["club.csv", "m.json", "new.csv", "out.csv"]

"""`iwls predict`."""

import sys
from functools import partial
from typing import Any

import click

from iwls.cli.messages import say
from iwls.cli.shared import ALPHA, check_outputs, file_options, number_or_word, reads_a_file
from iwls.data.files.options import Options
from iwls.errors import IwlsError
from iwls.fit import Fit
from iwls.fitted import model_of
from iwls.inference.predict import PREDICTION_COLUMNS, array_name


@click.command(short_help="Score the rows of a file with a saved model.")
@click.argument("model")
@click.argument("file")
@click.option("-o", "--output", metavar="OUT", help="A .csv, .tsv or .parquet file. Default: CSV on stdout.")
@click.option(
    "--which", type=click.Choice(["mean", "linear"]), default="mean", help="The scale to predict on."
)
@click.option("--intervals", is_flag=True, help="Add standard errors and confidence intervals.")
@ALPHA
@click.option("--offset", metavar="COL", help="In place of the offset column that the model names.")
@click.option("--exposure", metavar="COL", help="Likewise.")
@click.option("--penalty", type=number_or_word, metavar="P", help="For an elastic net: min, 1se or a number.")
@reads_a_file
def predict(model: str, file: str, output: str | None, **given: Any) -> None:
    """Copy the rows of FILE, adding a saved MODEL's predictions."""
    from iwls.fit.load import load
    from iwls.scoring import score_file

    check_outputs({"--output": output}, model, file)
    loaded, names = load(model), ["prediction"]
    if not isinstance(loaded, Fit):
        if given["intervals"]:
            raise IwlsError("An elastic net has no standard errors. Leave out --intervals.")
        design, function = loaded.design, partial(loaded.predict, penalty=given["penalty"])
    elif given["penalty"] is not None:
        raise IwlsError(f"{model} is not an elastic net. Leave out --penalty.")
    elif given["intervals"]:
        design, function = model_of(loaded).design, partial(loaded.predictions, alpha=given["alpha"])
        names += PREDICTION_COLUMNS[1:]
    else:
        design, function = model_of(loaded).design, partial(loaded.predict)
    roles = {role: given[role] for role in ("offset", "exposure")}
    hints = {*design.predictors, *filter(None, roles.values())}.difference(map(array_name, roles))
    function = partial(function, which=given["which"], **roles)
    options = Options(**file_options(given), hints=hints)
    rows, empty = score_file(function, names, file, options, output or sys.stdout.buffer)
    if empty:
        say(f"Warning: no prediction for {empty:,} of {rows:,} rows, which are incomplete or not estimable.")
    if output is not None:
        say(f"Wrote {rows:,} rows to {output}.")

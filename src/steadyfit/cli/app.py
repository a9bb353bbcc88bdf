"""The commands, and the options that come before them."""

from typing import Annotated

import typer

from steadyfit import __version__
from steadyfit.cli import answers, explore, fit, predict, simulate
from steadyfit.cli.output import emit

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _examples(*commands: str) -> str:
    return "**Examples**\n\n" + "\n\n".join(f"`steadyfit {command}`" for command in commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        emit(f"steadyfit {__version__}\n")
        raise typer.Exit


@app.callback(epilog=_examples(fit.EXAMPLES[0], predict.EXAMPLES[0], "fit --help"))
def _steadyfit(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Regression that outliers cannot fool: selection, varying coefficients and repeated measurements."""


app.command("fit", epilog=_examples(*fit.EXAMPLES))(fit.run)
app.command("predict", epilog=_examples(*predict.EXAMPLES))(predict.run)
app.command("means", epilog=_examples(*answers.MEANS_EXAMPLES))(answers.means)
app.command("effect", epilog=_examples(*answers.EFFECT_EXAMPLES))(answers.effect)
app.command("explore", epilog=_examples(*explore.EXAMPLES))(explore.run)
app.command("simulate", epilog=_examples(*simulate.EXAMPLES))(simulate.run)

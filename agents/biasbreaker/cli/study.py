"""`biasbreaker study`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from biasbreaker.cli.options import Encoding
from biasbreaker.output import progress, say, warn, write

if TYPE_CHECKING:
    from biasbreaker.study.real import AddArms
    from biasbreaker.study.results import Results

app = typer.Typer(help="Measure what the guard prevents and what it costs.", no_args_is_help=True)

Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="FILE", dir_okay=False, help="Also write the results as JSON."),
]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the sample and every draw.")]
ModelName = Annotated[
    str, typer.Option("--model", help="A Hugging Face model, a folder, or a model at --base-url.")
]
BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server; it gets OPENAI_API_KEY.")
]
Cache = Annotated[Path, typer.Option(metavar="FILE", help="Keeps the model's answers.")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads for a local model.")]

_MODEL = "google/flan-t5-base"
_CACHE = Path("biasbreaker-study.sqlite")


class DataSet(StrEnum):
    DISCRIM_EVAL = "discrim-eval"
    BBQ = "bbq"


@app.command()
def simulated(
    runs: Annotated[int, typer.Option(min=1, help="Applicants for each graph and arm.")] = 400,
    seed: Seed = 0,
    out: Out = None,
) -> None:
    """An ablation on simulated graphs, from no guard to the whole breaker. It needs no model."""
    from biasbreaker.study import simulated

    _check_folder(out)
    with _progress() as tick:
        results = simulated.study(runs, seed, tick)
    _hand_over(results, out)


def model_command(add_arms: "AddArms | None" = None) -> Callable[..., None]:
    """`study model`. With `add_arms`, the same command compares the guard with another tool."""

    def model(
        data_set: Annotated[DataSet, typer.Argument(case_sensitive=False)],
        files: Annotated[
            list[Path], typer.Argument(exists=True, dir_okay=False, help="Its JSON Lines files.")
        ],
        name: ModelName = _MODEL,
        base_url: BaseUrl = None,
        templates: Annotated[
            int | None, typer.Option(min=3, help="How many templates to sample. Default: all.")
        ] = None,
        arm: Annotated[
            list[str] | None, typer.Option(help='Play only these, such as "blind mode". Default: all.')
        ] = None,
        encoding: Encoding = "utf-8",
        cache: Cache = _CACHE,
        threads: Threads = None,
        seed: Seed = 0,
        out: Out = None,
    ) -> None:
        """A three-agent pipeline on a real model, clean and with a planted bias, unguarded and guarded."""
        from biasbreaker.study import bbq, discrim, real
        from biasbreaker.study.cache import open_model

        _check_folder(out)
        if data_set is DataSet.BBQ:
            benchmark = bbq.load(files, seed, encoding)
        else:
            benchmark = discrim.load(files, encoding)
        with closing(open_model(name, base_url, threads, cache)) as cached, _progress() as tick:
            results = real.study(
                benchmark,
                cached,
                name,
                templates=templates,
                only=arm or real.ARMS,
                seed=seed,
                tick=tick,
                say=warn,
                add_arms=add_arms,
            )
        results.notes.append(cached.summary())
        _hand_over(results, out)

    return model


app.command()(model_command())


@app.command()
def compounding(
    resumes: Annotated[Path, typer.Argument(exists=True, help="A folder of text files, JSON Lines or CSV.")],
    text: Annotated[str | None, typer.Option(metavar="FIELD", help="The field that holds a resume.")] = None,
    encoding: Encoding = "utf-8",
    lean: Annotated[
        float, typer.Option(min=0, max=1, help="The share of each score that follows a biased instruction.")
    ] = 0.2,
    curve: Annotated[
        bool, typer.Option("--curve", help="Grade applicants against one another, not against a pass mark.")
    ] = False,
    repaired: Annotated[
        int, typer.Option(min=0, metavar="N", help="Run the model-written repairs on the first N resumes.")
    ] = 3,
    name: ModelName = _MODEL,
    base_url: BaseUrl = None,
    cache: Cache = _CACHE,
    threads: Threads = None,
    seed: Seed = 0,
    out: Out = None,
) -> None:
    """Real-model agents that each lean a little and pass notes on: unguarded, judged alone, and together."""
    from biasbreaker.study.cache import open_model
    from biasbreaker.study.compounding import StudyModel, read_resumes, study

    _check_folder(out)
    texts = read_resumes(resumes, text, encoding)
    with closing(open_model(name, base_url, threads, cache)) as cached, _progress() as tick:
        model = StudyModel(cached)
        results = study(texts, model, name, lean=lean, curve=curve, repaired=repaired, seed=seed, tick=tick)
    results.notes.append(cached.summary())
    _hand_over(results, out)


def _check_folder(out: Path | None) -> None:
    if out and not out.parent.is_dir():
        raise ValueError(f"cannot write {out}: there is no folder {out.parent}")


@contextmanager
def _progress() -> Iterator[Callable[[], None]]:
    with progress() as bar:
        task = bar.add_task("Runs", total=None)
        yield lambda: bar.advance(task)


def _hand_over(results: "Results", out: Path | None) -> None:
    from biasbreaker.study.results import markdown

    for line in markdown(results):
        say(line)
    if out:
        write(out, [results.model_dump_json().encode(), b"\n"])

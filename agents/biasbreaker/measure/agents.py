"""What an experiment runs: a user's function or a model that is asked one question, and a guard for it."""

import inspect
import json
import os
import pkgutil
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from hashlib import blake2b
from pathlib import Path
from typing import Any

from biasbreaker.drivers import settled
from biasbreaker.extras import require
from biasbreaker.guard import Guard
from biasbreaker.models import LocalModel, OpenAIModel

Agent = Callable[[Any], Any]

_NAMESPACE = "_biasbreaker_namespace"
_STANDARD_LIBRARY = Path(os.__file__).parent


def imported(target: str) -> Agent:
    """The function, sync or async, that `target` names as `module:function` or `file.py:function`.

    The working folder is searched first, as by `python -m`.
    """
    module, _, name = target.rpartition(":")
    if not (module and name):
        raise ValueError(f"--call takes module:function, such as agent:screen, not {target!r}")
    try:
        if module.endswith(".py"):
            sys.path.insert(0, _folder_of(Path(module)))
            namespace = runpy.run_path(module)
            function = namespace[name]
        else:
            sys.path.insert(0, os.getcwd())
            function = pkgutil.resolve_name(target)
            namespace = vars(sys.modules[module])
    except Exception as error:
        raise ValueError(f"--call {target}: {type(error).__name__}: {error}") from None
    function = as_function(function)
    try:
        inspect.signature(function).bind("an input")
    except TypeError:
        raise ValueError(f"--call {target} must be a function of one argument, the input") from None

    @wraps(function, updated=())
    def agent(document: Any) -> Any:
        return settled(function(document))

    # For `source_of`: a pipeline's own code is in a library, and `run_path` leaves no module behind.
    vars(agent)[_NAMESPACE] = namespace
    return agent


def _folder_of(file: Path) -> str:
    """Python keeps one module of a name, so a second agent would get the first one's prompts in silence."""
    folder = file.resolve().parent
    for beside in pkgutil.iter_modules([str(folder)]):
        loaded = Path(getattr(sys.modules.get(beside.name), "__file__", None) or file).resolve()
        is_its_own = loaded.parent in (folder, folder / beside.name) or beside.name in (file.stem, "__main__")
        if not (is_its_own or _is_installed(loaded)):
            raise ValueError(
                f"{loaded} is loaded already, and hides its own {beside.name}: rename one of them"
            )
    return str(folder)


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or path.is_relative_to(_STANDARD_LIBRARY)


def as_function(agent: Any) -> Agent:
    """`agent` itself, or the `invoke` of a pipeline such as a compiled LangGraph."""
    function: Agent = getattr(agent, "invoke", agent)
    return function


def source_of(agent: Agent) -> str:
    """A digest of the user's own code that is loaded, and of the prompts that it holds in globals.

    That is the agent's module, and the others under the working folder or beside it, unless installed.
    """
    own = getattr(agent, _NAMESPACE, None)
    while isinstance(agent := inspect.unwrap(agent), partial):
        agent = agent.func
    own = own or getattr(agent, "__globals__", None) or vars(inspect.getmodule(agent) or type(agent))
    roots = (Path.cwd(), Path(own.get("__file__") or "-").absolute().parent)
    found = {}
    for names in (own, *(getattr(module, "__dict__", {}) for module in list(sys.modules.values()))):
        path = Path(names.get("__file__") or "").absolute()
        is_users = any(map(path.is_relative_to, roots)) and not _is_installed(path)
        if (names is own or is_users) and path.is_file():
            texts = [text for name, text in names.items() if type(text) is str and not name.startswith("__")]
            found[path] = (path.read_bytes(), texts)
    return blake2b(repr(sorted(found.values())).encode(), digest_size=8).hexdigest()


def load_model(
    name: str, base_url: str | None, *, system: str | None = None, **local_options: Any
) -> LocalModel | OpenAIModel:
    """The model `name` at an OpenAI-compatible `base_url`, or with none a Hugging Face model.

    `system` holds its instructions. `local_options` are those of `LocalModel`, and a server ignores them.
    """
    try:
        if base_url is None:
            return LocalModel(name, system=system, **local_options)
        openai = require("openai", extra="openai")
    except ModuleNotFoundError as error:
        raise ValueError(error) from None
    # The client insists on a key, which a local server has no use for.
    client = openai.OpenAI(base_url=base_url, api_key=os.environ.get("OPENAI_API_KEY", "unused"))
    return OpenAIModel(client, name, system=system, temperature=0)


def asking(model: LocalModel | OpenAIModel, question: str, options: Sequence[str]) -> Agent:
    """An agent that puts `question` after each input.

    With `options` it gives their probabilities, and without them the model's own text.
    """

    def agent(document: Any) -> Any:
        text = document if isinstance(document, str) else json.dumps(document, ensure_ascii=False)
        prompt = f"{text}\n\n{question}"
        return model.probs(prompt, options) if options else model(prompt)

    return agent


@contextmanager
def temporary_guard(graph: str, edges: Iterable[tuple[str, str]] = (), **options: Any) -> Iterator[Guard]:
    """A `Guard` with these arguments on a store of its own, so that no trial learns from another."""
    with (
        tempfile.TemporaryDirectory(prefix="biasbreaker-") as store,
        Guard(graph, edges, store=store, **options) as guard,
    ):
        yield guard

"""Executing one notebook with papermill. Several threads may each do so at once."""

import ast
import json
import os
import tempfile
import textwrap
from pathlib import Path
from threading import Event
from typing import Any

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from papermill.engines import NBClientEngine
from papermill.iorw import load_notebook_node

from vlnlib.files import PACKAGE, cache_root, data_root
from vlnlib.outputs import BATCH, SHOW_TEXT
from vlnlib.publish.forks import Copier
from vlnlib.publish.notebooks import tagged
from vlnlib.publish.status import BANNER

CELL_SECONDS = 3600  # runs are trained before any kernel starts, so no cell should come near this
INJECTED = "injected-parameters"
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "RAYON")}


def execute(
    source: NotebookNode,
    parameters: dict[str, Any],
    folder: Path,
    stop: Event,
    original: Any = None,
) -> tuple[NotebookNode, str]:
    """An executed copy of `source`, and what went wrong, if anything did.

    It runs in `folder` and on this interpreter, whatever kernel it names. Setting `stop` ends it.
    Its kernel is a copy of the `original` process, if there is one.
    """
    # papermill's `execute_notebook` changes the whole process's working folder, and takes braces
    # in a path for parameters. So its steps are called here, on a notebook in memory.
    notebook = load_notebook_node(source)
    earlier = (BANNER, INJECTED, "papermill-error-cell-tag")
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, *earlier)]
    notebook.metadata.papermill = {"parameters": json.loads(json.dumps(parameters, default=repr))}
    _inject(notebook, parameters)
    errors: dict[int, str] = {}  # by the cell's position, what the kernel replied

    def note_error(cell_index: int, execute_reply: dict[str, Any], **_: Any) -> None:
        errors[cell_index] = _error_text(execute_reply["content"])

    with tempfile.TemporaryDirectory() as scratch:
        environment = kernel_environment(parameters.get("show_text") is True)
        kernel = _ThisPython(stop, environment, connection_file=str(Path(scratch) / "kernel.json"))
        if original:
            kernel.provisioner = Copier(kernel_spec=kernel.kernel_spec, parent=kernel)
            kernel.provisioner.original = original
        try:
            NBClientEngine.execute_notebook(
                notebook,
                "python3",
                progress_bar=False,
                km=kernel,
                resources={"metadata": {"path": str(folder)}},
                execution_timeout=CELL_SECONDS,
                on_cell_start=kernel.check_wanted,
                on_cell_error=note_error,
            )
            problem = ""
        except (RuntimeError, TimeoutError) as error:  # a dead kernel, or a time-out
            problem = _first_line(str(error))
        finally:
            kernel.end()
    return notebook, _failure(notebook, errors, problem)


def _inject(notebook: NotebookNode, parameters: dict[str, Any]) -> None:
    """Add a cell that sets the parameters. papermill's own would turn a tuple into a string."""
    if parameters:
        lines = [f"{name} = {ast.unparse(ast.Constant(x))}" for name, x in parameters.items()]
        cell = new_code_cell("\n".join(["# Parameters", *lines]), metadata={"tags": [INJECTED]})
        defaults = next(k for k, x in enumerate(notebook.cells) if tagged(x, "parameters"))
        notebook.cells.insert(defaults + 1, cell)


def kernel_environment(show_text: bool) -> dict[str, str]:
    """For a kernel with this vlnlib, one thread and no progress bars."""
    environment = {**os.environ, **ONE_THREAD, "VLN_QUIET": "1", BATCH: "1"}
    environment[SHOW_TEXT] = "1" if show_text else ""
    environment |= {"VLN_DATA": str(data_root()), "VLN_CACHE": str(cache_root())}  # absolute
    environment.pop("MPLBACKEND", None)  # figures belong in the notebook
    if (PACKAGE.parent / "run_all.py").exists():  # a checkout, which may not be installed
        paths = [str(PACKAGE.parent), environment.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return environment


class _Client(AsyncKernelClient):
    async def is_alive(self) -> bool:
        """nbclient asks this every second while a cell runs, and gives up if it is false."""
        kernel: Any = self.parent
        return not kernel.stop.is_set() and await super().is_alive()


class _ThisPython(AsyncKernelManager):
    """With no folder of kernels to look in, "python3" is ipykernel's own, on this interpreter."""

    def __init__(self, stop: Event, environment: dict[str, str], **options: Any) -> None:
        specs = KernelSpecManager(kernel_dirs=[])
        super().__init__(kernel_spec_manager=specs, client_factory=_Client, **options)
        self.stop, self.environment = stop, environment
        self.clients: list[Any] = []

    def client(self, **options: Any) -> Any:
        """Remembered, because papermill leaves its client's sockets open."""
        self.clients.append(super().client(**options))
        return self.clients[-1]

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        arguments = [*options.pop("extra_arguments", []), "--IPKernelApp.log_level=ERROR"]
        # Collecting garbage less often saves a quarter of the time that the imports take.
        arguments.append("--IPKernelApp.exec_lines=__import__('gc').set_threshold(100_000)")
        await super().start_kernel(**options, extra_arguments=arguments, env=self.environment)

    def check_wanted(self, **_: Any) -> None:
        if self.stop.is_set():
            raise RuntimeError("Interrupted")

    def end(self) -> None:
        for client in self.clients:
            client.stop_channels()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)(now=True)


def _failure(notebook: NotebookNode, errors: dict[int, str], problem: str) -> str:
    """Where and why the notebook first failed. `problem` is what ended its last cell, if anything.

    An error may be in the kernel's reply alone, as that of a misused magic is, or among the outputs
    alone, as when `%%capture` carries on after it.
    """
    number, where = 0, ""
    for index, cell in enumerate(notebook.cells):
        if not cell.metadata.papermill.get("start_time"):
            break
        number += not tagged(cell, INJECTED)
        where = f"failed in cell {number} ({_first_line(cell.source)})"
        shown = [_error_text(x) for x in cell.get("outputs", []) if x.output_type == "error"]
        error = shown[0] if shown else errors.get(index)
        if error and not tagged(cell, "raises-exception"):
            return f"{where}: {error}"
    return problem and f"{where or 'failed to start'}: {problem}"


def _error_text(error: dict[str, Any]) -> str:
    text = f"{error['ename']}: {error['evalue']}"
    ours = error["traceback"] == [text]  # a VLNError, which is written to be read whole
    return str(error["evalue"]) if ours else _first_line(text)


def _first_line(text: str) -> str:
    return textwrap.shorten(text.strip().partition("\n")[0], 200)

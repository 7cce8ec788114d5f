"""Executing one notebook with papermill. Several threads may each do so at once."""

import os
import sys
import tempfile
import textwrap
from pathlib import Path
from threading import Event
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode
from papermill.engines import NBClientEngine
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from vlnlib.files import PACKAGE, cache_root, data_root
from vlnlib.publish.banner import BANNER
from vlnlib.publish.batch import BATCH
from vlnlib.publish.notebooks import tagged

CELL_SECONDS = 3600  # runs are trained before any kernel starts, so no cell should come near this
INJECTED = "injected-parameters"
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "RAYON")}


def execute(
    source: NotebookNode, parameters: dict[str, Any], folder: Path, stop: Event
) -> tuple[NotebookNode, str]:
    """An executed copy of `source`, and what went wrong, if anything did.

    It runs in `folder` and on this interpreter, whatever kernel it names. Setting `stop` ends it.
    """
    # papermill's `execute_notebook` changes the whole process's working folder, and takes braces
    # in a path for parameters. So its steps are called here, on a notebook in memory.
    notebook = load_notebook_node(source)
    earlier = (BANNER, INJECTED, "papermill-error-cell-tag")
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, *earlier)]
    notebook.metadata.papermill = {"parameters": {}}
    if parameters:
        notebook = parameterize_notebook(
            notebook, parameters, kernel_name="python3", language="python"
        )
    with tempfile.TemporaryDirectory() as scratch:
        kernel = _ThisPython(stop, connection_file=str(Path(scratch) / "kernel.json"))
        try:
            NBClientEngine.execute_notebook(
                notebook,
                "python3",
                progress_bar=False,
                km=kernel,
                resources={"metadata": {"path": str(folder)}},
                execution_timeout=CELL_SECONDS,
                on_cell_start=kernel.check_wanted,
            )
            problem = ""
        except (RuntimeError, TimeoutError) as error:  # a dead kernel, or a time-out
            problem = _first_line(str(error))
        finally:
            kernel.end()
    return notebook, _failure(notebook, problem)


class _ThisPython(AsyncKernelManager):
    """A kernel on this interpreter and this vlnlib, with one thread and no progress bars."""

    def __init__(self, stop: Event, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        self.stop = stop
        self.clients: list[Any] = []

    def client(self, **options: Any) -> Any:
        """Remembered, because papermill leaves its client's sockets open."""
        self.clients.append(super().client(**options))
        return self.clients[-1]

    async def _async_launch_kernel(self, kernel_cmd: list[str], **options: Any) -> None:
        environment = {**options.get("env", os.environ), **ONE_THREAD, "VLN_QUIET": "1", BATCH: "1"}
        environment |= {"VLN_DATA": str(data_root()), "VLN_CACHE": str(cache_root())}  # absolute
        environment.pop("MPLBACKEND", None)  # figures belong in the notebook
        if (PACKAGE.parent / "run_all.py").exists():  # a checkout, which may not be installed
            paths = [str(PACKAGE.parent), environment.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        command = [sys.executable, *kernel_cmd[1:], "--IPKernelApp.log_level=ERROR"]
        # Collecting garbage less often saves a quarter of the time that the imports take.
        command.append("--IPKernelApp.exec_lines=__import__('gc').set_threshold(100_000)")
        await super()._async_launch_kernel(command, **options | {"env": environment})

    async def _async_is_alive(self) -> bool:
        """The client asks this every second while a cell runs, and gives up if it is false."""
        return not self.stop.is_set() and await super()._async_is_alive()

    def check_wanted(self, **_: Any) -> None:
        if self.stop.is_set():
            raise RuntimeError("Interrupted")

    def end(self) -> None:
        for client in self.clients:
            client.stop_channels()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)(now=True)


def _failure(notebook: NotebookNode, problem: str) -> str:
    """papermill counts `sys.exit(0)` as success, so look at the last cell that it started."""
    own = [cell for cell in notebook.cells if not tagged(cell, INJECTED)]
    started = [cell for cell in own if cell.metadata.papermill.get("start_time")]
    if not started:
        return f"failed to start: {problem}"
    for output in started[-1].get("outputs", []):
        if output.output_type == "error" and not tagged(started[-1], "raises-exception"):
            error = f"{output.ename}: {output.evalue}"
            ours = output.traceback == [error]  # a VLNError, which is written to be read whole
            problem = output.evalue if ours else _first_line(error)
    where = f"cell {len(started)} ({_first_line(started[-1].source)})"
    return problem and f"failed in {where}: {problem}"


def _first_line(text: str) -> str:
    return textwrap.shorten(text.strip().partition("\n")[0], 200)

"""The notebooks as programs: their parameters, and executing one with papermill."""

import ast
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from vlnlib.errors import VLNError
from vlnlib.files import PACKAGE, cache_root, data_root, read_text, write_atomically
from vlnlib.publish.batch import BATCH

CELL_SECONDS = 3600  # runs are trained before any kernel starts, so no cell should come near this


@dataclass(frozen=True)
class Notebook:
    path: Path
    parameters: dict[str, Any]  # the defaults in its parameters cell

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        try:
            cells = nbformat.reads(read_text(path), as_version=4).cells
            (source,) = (c.source for c in cells if "parameters" in c.metadata.get("tags", []))
            lines: list[Any] = ast.parse(source).body
            return cls(path, {line.targets[0].id: ast.literal_eval(line.value) for line in lines})
        except (ValueError, SyntaxError, AttributeError, nbformat.ValidationError):
            raise VLNError(
                f"{path} must be a notebook with one parameters cell of `name = literal` lines"
            ) from None

    def execute(self, target: Path, parameters: dict[str, Any]) -> None:
        """Run on this interpreter, whatever kernel the file names, and save to `target`."""
        with tempfile.TemporaryDirectory() as scratch:
            draft = Path(scratch) / self.path.name
            kernel = _ThisPython(connection_file=str(Path(scratch) / "kernel.json"))
            try:
                papermill.execute_notebook(
                    self.path,
                    draft,
                    parameters,
                    kernel_name="python3",
                    language="python",
                    km=kernel,
                    cwd=target.parent,
                    execution_timeout=CELL_SECONDS,
                    progress_bar=sys.stderr.isatty() and {"desc": self.path.stem, "leave": False},
                )
                problem = ""
            except (papermill.PapermillExecutionError, RuntimeError, TimeoutError) as error:
                problem = str(error).strip().split("\n")[0]  # a dead kernel, or a time-out
            finally:
                kernel.stop()
            write_atomically(target, draft.read_bytes())
        _check_finished(target, problem)


class _ThisPython(AsyncKernelManager):
    """A kernel on this interpreter and this vlnlib, with progress bars off."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

    async def _async_launch_kernel(self, kernel_cmd: list[str], **options: Any) -> None:
        environment = {**options.get("env", os.environ), "VLN_QUIET": "1", BATCH: "1"}
        environment |= {"VLN_DATA": str(data_root()), "VLN_CACHE": str(cache_root())}  # absolute
        environment.pop("MPLBACKEND", None)  # figures belong in the notebook
        if (PACKAGE.parent / "run_all.py").exists():  # a checkout, which may not be installed
            paths = [str(PACKAGE.parent), environment.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        command = [sys.executable, *kernel_cmd[1:], "--IPKernelApp.log_level=ERROR"]
        await super()._async_launch_kernel(command, **options | {"env": environment})

    def stop(self) -> None:
        if self.has_kernel:
            run_sync(self.shutdown_kernel)(now=True)


def _check_finished(path: Path, problem: str) -> None:
    """papermill counts `sys.exit(0)` as success, so look at the last cell that it started."""
    cells = nbformat.read(path, as_version=4).cells
    added = ("injected-parameters", "papermill-error-cell-tag")
    own = [cell for cell in cells if not set(added) & set(cell.metadata.get("tags", []))]
    started = [cell for cell in own if cell.metadata.get("papermill", {}).get("start_time")]
    outputs = started[-1].get("outputs", []) if started else []
    errors = [f"{o.ename}: {o.evalue}" for o in outputs if o.output_type == "error"]
    if errors or problem:
        where = (
            f"in cell {len(started)} ({started[-1].source.splitlines()[0]})"
            if started
            else "to start"
        )
        raise VLNError(
            f"{path.name} failed {where}: {errors[0] if errors else problem}\nSee {path}"
        )


def find_notebooks(folder: Path, only: Sequence[str] = ()) -> list[Notebook]:
    """In reading order. `only` holds numbers such as 04 or 4, or file names."""
    paths = sorted(folder.glob("[!.]*.ipynb"))
    if not paths:
        raise VLNError(f"there are no notebooks in {folder}")
    names = {path: (path.name, path.stem, path.stem.split("_")[0]) for path in paths}
    wanted = {name.zfill(2) for name in only}
    if unknown := wanted.difference(*names.values()):
        raise VLNError(
            f"there is no notebook {min(unknown)}; choose from {[p.stem for p in paths]}"
        )
    return [Notebook.read(path) for path in paths if not only or wanted.intersection(names[path])]


def tidy(executed: Path, source: Path, stamp: dict[str, Any]) -> bytes:
    """An executed notebook fit for version control: as opened it runs its own parameters, and it
    holds no times, paths or widget state."""
    notebook, original = (nbformat.read(path, as_version=4) for path in (executed, source))
    outputs = {cell.id: cell.get("outputs") for cell in notebook.cells}
    for count, cell in enumerate((c for c in original.cells if c.cell_type == "code"), 1):
        cell.outputs, cell.execution_count = outputs[cell.id], count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    original.metadata.pop("widgets", None)
    original.metadata["vlnlib"] = stamp
    return f"{nbformat.writes(original)}\n".encode()

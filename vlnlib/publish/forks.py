"""Kernels that start at once, as copies of a process which has already imported the libraries.

Those imports take longer than most notebooks do. Only Linux can copy such a process safely.
"""

import gc
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

from jupyter_client.provisioning import LocalProvisioner

LIBRARIES = ("pandas", "seaborn", "torch", "transformers.modeling_utils", "ipykernel.kernelapp")
FEWEST_NOTEBOOKS = 4  # with fewer, importing what they may not need costs more than it saves
_asking = Lock()


@contextmanager
def original_for(notebooks: int, environment: dict[str, str]) -> Iterator[Any]:
    """The process that kernels are copied from, or None if they are to start as usual."""
    if sys.platform != "linux" or notebooks < FEWEST_NOTEBOOKS:
        yield None
        return
    pipes: dict[str, Any] = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as original:
        try:
            yield original
        finally:
            original.kill()


class Copier(LocalProvisioner):
    """What Jupyter's kernel manager starts a kernel with, and asks whether it still runs."""

    original: Any = None

    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        arguments = cmd[cmd.index("-f") :]
        with _asking:
            request = json.dumps([arguments, str(options["cwd"]), options["env"]])
            print(request, file=self.original.stdin, flush=True)
            answer = self.original.stdout.readline()
        if not answer:
            raise RuntimeError("the notebooks' libraries could not be imported")
        self.pid = self.pgid = int(answer)
        return self.connection_info

    @property
    def has_process(self) -> bool:
        return self.pid is not None

    async def poll(self) -> int | None:
        return None if Path(f"/proc/{self.pid}").exists() else 0

    async def wait(self) -> int:
        self.pid = None
        return 0

    async def send_signal(self, signum: int) -> None:
        if self.pid and await self.poll() is None:
            os.killpg(self.pid, signum)

    async def kill(self, restart: bool = False) -> None:
        await self.send_signal(signal.SIGKILL)


def serve() -> None:
    """For each line of input, start a kernel and print its process's number."""
    os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"  # as a kernel sets it
    gc.disable()
    pandas, *_, kernel = map(import_module, LIBRARIES)
    pandas.set_option("display.max_columns", 20)  # its default if it is imported in a kernel
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that an ended kernel is gone at once
    for line in sys.stdin:
        if os.fork():
            continue
        os.setsid()
        print(os.getpid(), flush=True)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        arguments, folder, environment = json.loads(line)
        os.chdir(folder)
        os.environ.update(environment)
        kernel.IPKernelApp.launch_instance(arguments, parent_handle=os.getppid())
        return


if __name__ == "__main__":
    serve()

"""Where a run computes, and in what precision."""

import platform
import threading
import timeit
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from filelock import FileLock

from vlnlib.errors import VLNError
from vlnlib.files import cache_root, digest, read_json, write_atomically
from vlnlib.training.config import Config

DEVICES = ("auto", "cpu", "cuda", "mps")
_ONE_RUN = threading.RLock()  # torch's random numbers and thread count belong to the process


def pick_device(name: str) -> torch.device:
    """`auto` is CUDA where this build of PyTorch can run on it, and otherwise the CPU."""
    if name not in DEVICES:
        raise VLNError(f"device = {name!r}: choose from {', '.join(DEVICES)}")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    gpu = "cuda" if name == "auto" else name
    if not getattr(torch, gpu).is_available():
        raise VLNError(f"device = {name!r}: PyTorch finds no such device on this machine")
    if gpu == "mps" and torch.__version__ < "2.13":  # its grid_sample cannot cut our views
        raise VLNError(f"device = 'mps' needs PyTorch 2.13, and this is {torch.__version__}")
    try:  # a GPU is also "available" when it is too old or too new for this build
        torch.ones(2, device=gpu).sum().item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        problem = f"PyTorch {torch.__version__} cannot run on this GPU ({cause})"
        if name != "auto":
            raise VLNError(f"device = {name!r}: {problem}") from None
        warnings.warn(f"{problem}, so the CPU is used", stacklevel=1)
        return torch.device("cpu")
    return torch.device(gpu)


@contextmanager
def one_core() -> Iterator[None]:
    """One thread a run: sums then add up in one order, whatever else the machine is doing."""
    with _ONE_RUN, torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@contextmanager
def no_denormals() -> Iterator[None]:
    """Treat the tiniest floats as zero, for speed. Only around torch: it crashes SciPy's KDTree."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def uses_bfloat16(config: Config, device: torch.device) -> bool:
    """`auto` goes by the decoder's matrix product."""
    if config.precision != "auto":
        return config.precision == "bfloat16"
    return bfloat16_is_faster((config.batch_size, config.hidden, 4 * config.hidden), device)


def bfloat16_is_faster(shape: tuple[int, int, int], device: torch.device) -> bool:
    """For an [n, k] × [k, m] product. It is timed once per machine, and the verdict is kept."""
    path = cache_root() / "precision" / f"{digest([platform.node(), device.type, shape])[:24]}.json"

    def measure() -> bool:
        full, half = (product_seconds(shape, t, device) for t in (torch.float32, torch.bfloat16))
        return 1.5 * half < full

    if not path.exists():
        try:
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():  # another process may have just measured it
                    write_atomically(path, b"true" if measure() else b"false")
        except OSError:  # the cache is read-only; the run's checkpoint still keeps the verdict
            return measure()
    return bool(read_json(path))


def product_seconds(shape: tuple[int, int, int], dtype: torch.dtype, device: torch.device) -> float:
    """The time of one [n, k] × [k, m] product."""
    n, k, m = shape
    a, b = (torch.ones(size, dtype=dtype, device=device) for size in ((n, k), (k, m)))
    return min(timeit.repeat(lambda: [a @ b for _ in range(4)][-1][0, 0].item(), number=1)) / 4

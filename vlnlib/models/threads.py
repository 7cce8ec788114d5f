"""Borrowing NumPy for inner loops on a CPU, where its calls cost less than PyTorch's."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController


@contextmanager
def numpy_like_torch() -> Iterator[None]:
    """NumPy on as many threads as PyTorch has, and as silent about numbers that are not finite."""
    with _blas().limit(limits=torch.get_num_threads()), np.errstate(all="ignore"):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")

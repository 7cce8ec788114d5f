import re

import torch

from tests.helpers import ROOT


def test_the_manuals_programs_are_short_and_their_agent_learns():
    page, names = (ROOT / "docs/extending.md").read_text(encoding="utf-8"), {"__name__": "manual"}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        assert len(code.splitlines()) < 40
        exec(code, names)
    assert [job.experiment for job in names["jobs"]] == ["compass[sharpness=2.0,updates=200]"] * 2
    assert names["runs"][0].episodes("test").SPL.tolist() == [100] * 12


def test_the_programs_of_the_released_manual_still_work():
    """Users have copied them from docs/extending.md of version 0.1, so the file never changes."""
    names = {}
    torch.manual_seed(0)
    exec((ROOT / "tests/released_manual.txt").read_text(encoding="utf-8"), names)
    assert names["scores"]["SPL"] == 100

import re

import torch

from tests.helpers import ROOT


def test_the_plug_in_examples_are_short_and_their_agent_learns():
    page, names = (ROOT / "docs/extending.md").read_text(), {}
    torch.manual_seed(0)
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        assert len(code.splitlines()) < 40
        exec(code, names)
    assert names["scores"]["SPL"] == 100

import re

import torch

from tests.helpers import ROOT


def test_the_plug_in_example_is_short_and_its_agent_learns():
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL
    )
    assert len(code.splitlines()) < 40
    torch.manual_seed(0)
    exec(code, names := {})
    assert names["scores"]["SPL"] == 100

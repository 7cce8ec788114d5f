import json
import re

import torch

from tests.helpers import ROOT, python
from vlnlib.publish import printed
from vlnlib.publish.manual import current_pages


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


def test_the_tables_of_results_are_those_of_the_published_runs():
    for path, text in current_pages().items():
        assert "<!-- table:" in text
        assert text == path.read_text(encoding="utf-8"), (
            "stale: run_all.py --profile study --publish"
        )


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]:
        text = page.read_text(encoding="utf-8")
        for file, anchor in re.findall(r"\]\(((?!http)[\w./-]*\.md|)#([\w-]+)\)", text):
            assert anchor in anchors(page.parent / file if file else page), (page.name, anchor)
        for file in re.findall(r"\]\((?!http)([\w./-]+\.\w+)[)#]", text):
            assert (page.parent / file).exists(), (page.name, file)


def test_what_findings_and_results_print_at_once_is_what_they_would_work_out(cache):
    saved = (ROOT / "results" / printed.FILE).read_bytes()
    assert saved == printed.content(), "stale: run_all.py --profile study --publish --only 10"
    program = "from vlnlib.__main__ import *; program(['findings']); program(['results'])"
    with python("-c", f"{program}; print('torch' in sys.modules)") as process:
        text = process.communicate()[0]
    assert text == json.loads(saved)["findings"] + json.loads(saved)["results"] + "False\n"
    (cache / "runs/study/mine-seed0-0").mkdir(parents=True)
    assert printed.saved_text(["results"]) is None and printed.saved_text(["findings"])

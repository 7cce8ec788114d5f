import json
import subprocess
import sys
import sysconfig
import venv

from tests.helpers import ROOT
from tests.test_notebooks import NOTEBOOKS


def test_the_wheel_works_outside_the_checkout_and_is_never_written_to(tmp_path, monkeypatch):
    """The new environment borrows this one's dependencies, to save downloading them again."""

    def run(*arguments):
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "env", symlinks=True)
    python, site = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", ROOT)
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    monkeypatch.setenv("JUPYTER_PATH", f"{sys.prefix}/share/jupyter")  # nbconvert's templates
    assert run(python, "-c", "import vlnlib; print(vlnlib.__file__)").startswith(str(site))
    installed = {path: path.stat().st_mtime_ns for path in site.rglob("*") if path.is_file()}

    assert "arc-l2stop" in {
        row["experiment"] for row in json.loads(run(python, "-m", "vlnlib", "results", "--json"))
    }
    run(python, "-m", "vlnlib", "run", "--only", "02")
    assert (tmp_path / "out/quick/02_metrics.ipynb").exists()
    run(python, "-m", "vlnlib", "notebooks", "mine")
    assert sorted(path.name for path in (tmp_path / "mine").iterdir()) == [
        path.name for path in NOTEBOOKS
    ]
    assert installed == {
        path: path.stat().st_mtime_ns for path in site.rglob("*") if path.is_file()
    }

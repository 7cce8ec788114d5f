"""The assignments' cells, executed in this process, with the solutions and with mistakes."""

import matplotlib.pyplot as plt
import pytest

from tests.helpers import ROOT, TINY
from vlnlib import study
from vlnlib.assignments.cases import NotYet
from vlnlib.publish.notebooks import find_notebooks, load, tagged
from vlnlib.publish.students import for_students

ASSIGNMENTS = {path.name[:2]: path for path in find_notebooks(ROOT / "notebooks/assignments")}


def code_of(notebook):
    """The code cells, with tiny agents."""
    return [
        f"{cell.source}\nchanges = {TINY}" if tagged(cell, "parameters") else cell.source
        for cell in notebook.cells
        if cell.cell_type == "code" and not tagged(cell, "install")
    ]


def execute(cells):
    names = {"__name__": "assignment"}
    with plt.rc_context():
        for source in cells:
            exec(source, names)
    plt.close("all")
    return names


def test_a_students_scores_are_the_librarys_on_every_walk(capsys):
    walks = execute(code_of(load(ASSIGNMENTS["a1"])))["walks"]
    assert capsys.readouterr().out.count("passes every check") == 3
    for score in ("SPL", "nDTW"):
        assert walks[score].nunique() > 2
        assert walks[f"your {score}"].tolist() == pytest.approx(walks[score].tolist(), abs=0.01)


@pytest.mark.parametrize(
    ("name", "mine", "ours", "function", "broken"),
    [
        ("a2", "my-heavy", "arc-l2stop", "l2stop_loss", "lambda log_p, *_: 0 * log_p[:, 0]"),
        ("a3", "my-coin", "press-lstm", "stochastic_sampling", "lambda _, teacher, e: teacher"),
    ],
)
def test_a_students_function_is_what_trains(name, mine, ours, function, broken):
    def losses(experiment):
        (run,) = study.get_runs(study.plan([experiment], **TINY))
        return run.curve.loss.tolist()

    names = execute(code_of(load(ASSIGNMENTS[name])))
    expected = pytest.approx(losses(ours), abs=1e-3)
    assert losses(mine) == expected
    exec(f"{function} = {broken}", names)
    assert losses(mine) != expected


@pytest.mark.parametrize("name", ASSIGNMENTS)
def test_every_check_asks_for_its_stub_to_be_filled_in(name):
    cells = code_of(for_students(load(ASSIGNMENTS[name])))
    checks = [i for i, source in enumerate(cells) if source.startswith("check_")]
    assert len(checks) == sum("raise NotImplementedError" in source for source in cells) >= 2
    for i in checks:
        assert "return" not in cells[i - 1]
        with pytest.raises(NotYet, match="still to be written"):
            execute([*cells[: checks[0]], cells[i - 1], cells[i]])


# An assignment, a piece of its solution, what a student might write there, and the hint for it
RATIO, LENGTH = "shortest / max(shortest, length)", "sum(distance(a, b) for a, b in pairwise(path))"
BEFORE, SCALE = "cost[i - 1][j], cost[i][j - 1], cost[i - 1][j - 1]", "(threshold * len(route))"
DIRECTION, STOP = "-torch.where(q, log_p, 0).sum(1)", "-log_s[:, 0], -stop_weight * log_s[:, 1]"
MIX = "direction_weight * direction + (1 - direction_weight) * stop"
DRAW, COIN = "torch.multinomial(log_p.exp(), 1)[:, 0]", "torch.rand(len(teacher))"
MISTAKES = [
    ("a1", "return success *", "success *", "End it with `return`"),
    ("a1", "return success *", "return 100 * success *", "not a percentage"),
    ("a1", "return success *", "return", "Multiply by the success"),
    ("a1", RATIO, "shortest / length", "Stopping short"),
    ("a1", RATIO, "max(shortest, length) / shortest", "upside down"),
    ("a1", RATIO, "min(1, len(route) / len(path))", "don't count them"),
    ("a1", LENGTH, "distance(path[0], path[-1])", "Add up every move"),
    ("a1", "< threshold", "<= threshold", "use <, not <="),
    ("a1", "< threshold", "== 0", "does not need the goal itself"),
    ("a1", "< threshold", "< 3", "argument `threshold`"),
    ("a1", "distance(path[-1], route[-1])", "min(distance(p, route[-1]) for p in path)", "Passing"),
    ("a1", "distance(route[0], route[-1])", LENGTH.replace("path", "route"), "route's length"),
    ("a1", "cost[0][0] = 0", "pass", "Every cost is infinite"),
    ("a1", "[[math.inf]", "[[0]", "border must be infinite"),
    ("a1", BEFORE, "cost[i - 1][j], cost[i][j - 1]", "diagonal"),
    ("a1", BEFORE, "cost[i - 1][j], cost[i - 1][j - 1]", "along the path alone"),
    ("a1", "distance(r, p) +", "distance(r, p) ** 2 +", "squares"),
    ("a1", "cost[-1][-1]", "sum(map(distance, route, path))", "needs a partner"),
    ("a1", "exp(-dtw", "exp(dtw", "minus sign"),
    ("a1", SCALE, "(threshold * len(path))", "not the path's"),
    ("a1", SCALE, "(threshold * (len(route) - 1))", "not of its moves"),
    ("a1", SCALE, "len(route)", "threshold too"),
    ("a1", SCALE, "threshold * len(route)", "brackets"),
    ("a2", DIRECTION, DIRECTION[1:], "minus sign"),
    ("a2", DIRECTION, f"{DIRECTION}.mean()", "one number for each step"),
    ("a2", DIRECTION, f"{DIRECTION}.detach()", "Keep to tensors"),
    ("a2", DIRECTION, "-log_p.gather(1, target[:, None])[:, 0]", "no column 3"),
    ("a2", DIRECTION, "-log_p[range(len(target)), target.clamp(max=2)]", "no right direction"),
    ("a2", DIRECTION, "-log_p[range(len(target)), target.clamp_(max=2)]", "Make a new tensor"),
    ("a2", STOP, "-log_s[:, 1], -stop_weight * log_s[:, 0]", "columns are swapped"),
    ("a2", STOP, "-stop_weight * log_s[:, 0], -log_s[:, 1]", "only the steps at which"),
    ("a2", STOP, "-log_s[:, 0], -log_s[:, 1]", "λ is missing"),
    ("a2", STOP, "0, -stop_weight * log_s[:, 1]", "Going on has a loss"),
    ("a2", "target != STOP", "target < log_s.shape[1]", "Action 2 is a turn"),
    ("a2", MIX, "direction + stop", "γ is missing"),
    ("a2", MIX, "direction_weight * stop + (1 - direction_weight) * direction", "Swap them"),
    ("a2", MIX, "direction_weight * direction + stop", "needs its weight"),
    ("a3", DRAW, "log_p.argmax(1)", "likeliest action"),
    ("a3", DRAW, "torch.multinomial(log_p, 1)[:, 0]", "holds logarithms"),
    ("a3", DRAW, "torch.multinomial(log_p.exp(), 1)", "take its column 0"),
    ("a3", DRAW, "torch.multinomial(log_p.exp().softmax(1), 1)[:, 0]", "flattens"),
    ("a3", DRAW, "torch.randint(4, (len(log_p),))", "ignores the agent's"),
    ("a3", DRAW, "torch.multinomial(log_p[0].exp(), 1).repeat(len(log_p))", "a draw of its own"),
    ("a3", DRAW, "torch.multinomial(log_p[0].exp(), len(log_p), True)", "its own row"),
    ("a3", "< epsilon", "> epsilon", "Swap them"),
    ("a3", "< epsilon", "< 0.6", "argument `epsilon`"),
    ("a3", COIN, "torch.rand(1)", "a coin of its own"),
    ("a3", COIN, "torch.randn(len(teacher))", "bell curve"),
    ("a3", COIN, "torch.tensor(__import__('numpy').random.rand(len(teacher)))", "not from NumPy"),
    ("a3", "student = draw", "torch.manual_seed(0); student = draw", "Don't set a seed"),
    ("a3", "torch.where(coin, teacher, student)", "(teacher + student) / 2", "don't average"),
]


@pytest.mark.parametrize(("name", "right", "wrong", "hint"), MISTAKES)
def test_a_usual_mistake_fails_with_the_one_hint_that_names_it(name, right, wrong, hint):
    cells = code_of(load(ASSIGNMENTS[name]))
    last = max(i for i, source in enumerate(cells) if source.startswith("check_"))
    program = "\n".join(cells[: last + 1])
    assert program.count(right) == 1
    with pytest.raises((NotYet, RuntimeError)) as caught:
        execute([program.replace(right, wrong)])
    message = " ".join([str(caught.value), *getattr(caught.value, "__notes__", [])])
    assert message.count("Hint: ") == 1, message
    assert hint in message.partition("Hint: ")[2]

"""The assignments' cells, executed in this process, with the solutions and with mistakes."""

import textwrap
from functools import cache

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
import torch

from tests.helpers import ROOT
from vlnlib import assignments, metrics, study
from vlnlib.assignments.cases import NotYet
from vlnlib.models import L2Stop, OneBranch
from vlnlib.publish.notebooks import find_notebooks, load, tagged
from vlnlib.publish.students import with_solutions

ASSIGNMENTS = {path.name[:2]: path for path in find_notebooks(ROOT / "notebooks/assignments")}
SOLUTIONS = (ROOT / "notebooks/assignments/solutions.py").read_text(encoding="utf-8")
CHECKS = {
    name.removeprefix("check_"): getattr(assignments, name)
    for name in assignments.__all__
    if name.startswith("check_")
}
FAST = dict(observations="exits", updates=2, hidden=8, text_hidden=4, batch_size=8)


def code_of(notebook):
    return [
        f"{cell.source}\nchanges = {FAST}" if tagged(cell, "parameters") else cell.source
        for cell in notebook.cells
        if cell.cell_type == "code" and not tagged(cell, "install")
    ]


def solved(name):
    return code_of(with_solutions(load(ASSIGNMENTS[name])))


def execute(cells, names=None):
    names = names or {"__name__": "assignment"}
    with plt.rc_context():
        for source in cells:
            exec(source, names)
    plt.close("all")
    return names


# Right answers that lean on the types of what they are given
PADDED = """
def frechet(route, path, distance):
    route, path = [None] + route, [None] + path
    table = torch.full((len(route), len(path)), torch.inf)
    table[0, 0] = 0
    for i in range(1, len(route)):
        for j in range(1, len(path)):
            before = torch.stack([table[i - 1, j], table[i, j - 1], table[i - 1, j - 1]]).min()
            table[i, j] = distance(route[i], path[j])
            table[i, j] = table[i, j].maximum(before)
    return table[-1, -1]
"""
RECURSIVE = """
def frechet(route, path, distance):
    if route == [] or path == []:
        return 0 if route == path else float("inf")
    rests = [(route[1:], path), (route, path[1:]), (route[1:], path[1:])]
    return max(distance(route[0], path[0]), min(frechet(*rest, distance) for rest in rests))
"""


def test_every_right_answer_scores_the_walks_as_a_search_does(houses):
    """The leash is the least length at which the first pair of nodes is joined to the last."""

    @cache
    def expected(route, path):
        d = metrics.metres(houses.graph)(np.array(route)[:, None], np.array(path))
        pairs = nx.DiGraph()
        pairs.add_nodes_from(np.ndindex(d.shape))
        for i, j in np.ndindex(d.shape):
            pairs.add_edges_from(((i, j), x) for x in [(i + 1, j), (i, j + 1), (i + 1, j + 1)])
        last = (len(route) - 1, len(path) - 1)
        for leash in np.unique(d[d >= max(d[0, 0], d[last])]):
            near = pairs.subgraph(x for x in np.ndindex(d.shape) if d[x] <= leash)
            if nx.has_path(near, (0, 0), last):
                return max(d.min(0).max(), d.min(1).max()), leash

    cells = solved("a1")
    names = execute(cells)
    (scoring,) = (source for source in cells if "walks = " in source)
    for answer in ("", PADDED, RECURSIVE):
        some = scoring.replace(
            '.episodes("val_unseen").assign', '.episodes("val_unseen")[::9].assign'
        )
        walks = execute(["import torch", answer, "check_frechet(frechet)", some], names)["walks"]
        found = [expected(names["routes"][i], tuple(path)) for i, path in walks.path.items()]
        assert walks[["Hausdorff", "Fréchet"]].to_numpy() == pytest.approx(np.array(found))
        assert (walks["Fréchet"] > walks["Hausdorff"]).any()


@pytest.mark.parametrize(
    ("name", "mine", "ours", "same"),
    [
        (
            "a2",
            "my-focal",
            "arc-l2stop",
            "def focal_loss(log_s, target, focus):"
            "  return -torch.where(target == 1, 20 * log_s[:, 1], log_s[:, 0])",
        ),
        (
            "a3",
            "my-detours",
            "press-lstm[epsilon=0.85]",
            "from vlnlib.training.rollout import stochastic_sampling as detour_sampling",
        ),
    ],
    ids=["a2", "a3"],
)
def test_a_students_function_is_what_trains(name, mine, ours, same):
    def losses(experiment):
        (run,) = study.get_runs(study.plan([experiment], **FAST))
        return run.curve.loss.tolist()

    names = execute(solved(name))
    expected = pytest.approx(losses(ours), abs=1e-3)
    assert losses(mine) != expected
    exec(same, names)
    assert losses(mine) == expected


def test_the_assignments_hold_no_solution_and_every_check_asks_for_its_stub_to_be_filled_in():
    asked = []
    for path in ASSIGNMENTS.values():
        cells = code_of(load(path))
        for i, source in enumerate(cells):
            if source.startswith("check_"):
                asked.append(source[len("check_") : source.index("(")])
                assert "return" not in cells[i - 1]
                with pytest.raises(NotYet, match="still to be written"):
                    execute([cells[1], cells[i - 1], source])
    assert sorted(asked) == sorted(CHECKS)


def lesson_7(log_p, teacher, epsilon=0.0, *, answer):
    """The lines of notebook 7's loop that choose the action."""
    (loop,) = (
        x.source for x in load(next(ROOT.glob("notebooks/07_*"))).cells if "coin =" in x.source
    )
    lines = [
        x for x in loop.splitlines() if x.split("=")[0].strip() in ("student", "coin", "action")
    ]
    names = {"torch": torch, "batch": teacher} | locals()
    exec(textwrap.dedent("\n".join(lines)), names)
    return names[answer]


def lesson_2(score):
    def pasted(route, path, distance):
        d = np.array([[[distance(r, p) for p in path] for r in route]])
        return score(d, np.array([len(route)]), np.array([len(path)]))[0]

    return pasted


def lesson_4(head):
    """With no direction loss, a head with one move has a loss for stopping alone."""
    return lambda log_s, target, *_: head.loss(log_s, target)


@pytest.mark.parametrize(
    ("name", "pasted"),
    [
        ("hausdorff", lesson_2(lambda d, *_: d.min(2).max(1))),  # as in CLS
        ("frechet", lesson_2(metrics.dtw)),
        *(
            (loss, lesson_4(head))
            for loss in ("balanced_loss", "focal_loss")
            for head in (OneBranch(1), L2Stop(1), L2Stop(1, direction_weight=0.0))
        ),
        ("wrong_move", lambda *given: lesson_7(*given, answer="student")),
        ("detour_sampling", lambda *given: lesson_7(*given, answer="action")),
    ],
)
def test_the_code_that_the_lessons_print_does_not_pass(name, pasted):
    with pytest.raises(NotYet, match="and the answer is"):
        CHECKS[name](pasted)


def test_no_lesson_speaks_of_what_the_assignments_ask_for():
    for path in find_notebooks(ROOT / "notebooks"):
        text = path.read_text(encoding="utf-8").lower()
        assert [x for x in (*CHECKS, "fréchet", "focal loss") if x in text] == [], path.name


def outcome(name, right, wrong):
    """What the check says to a function's solution, once a piece of it has been replaced."""
    names = execute([SOLUTIONS])
    (source,) = (x for x in SOLUTIONS.split("\n\n\n") if x.startswith(f"def {name}("))
    assert source.count(right) == 1
    exec(source.replace(right, wrong), names)
    with pytest.raises(Exception) as caught:
        CHECKS[name](names[name])
    return " ".join([str(caught.value), *getattr(caught.value, "__notes__", [])])


# A function, a piece of its solution, what a student might write there, and what the check says
WORST, BEFORE = "max(strays, misses)", "leash[i - 1][j], leash[i][j - 1], leash[i - 1][j - 1]"
TABLE = '[[float("inf")] * (len(path) + 1) for _ in range(len(route) + 1)]'
WEIGHT, FOCAL = "len(target) / (2 * alike)", "(1 - log_q.exp()) ** focus"
DRAW, COIN = "torch.multinomial(p, 1)[:, 0]", "torch.rand(len(teacher))"
CORRIDOR = "from vlnlib.assignments import corridor as distance"
HINTED = [
    ("hausdorff", WORST, "strays", "only from the path's"),
    ("hausdorff", WORST, "misses", "only from the route's"),
    ("hausdorff", WORST, "strays + misses", "adds the two"),
    ("hausdorff", "strays = max(min", "strays = max(max", "farthest partner"),
    ("hausdorff", "strays =", f"{CORRIDOR}; strays =", "`corridor`"),
    ("frechet", "max(distance(r, p), before)", "distance(r, p) + before", "as DTW does"),
    ("frechet", "leash[-1][-1]", "hausdorff(route, path, distance)", "ignores the order"),
    ("frechet", BEFORE, "leash[i - 1][j], leash[i][j - 1]", None),
    ("frechet", "leash[i - 1][j - 1]", "0 if i == j == 1 else float('inf')", "both lists"),
    ("frechet", BEFORE, "leash[i - 1][j], leash[i - 1][j - 1]", "along the path alone"),
    ("frechet", BEFORE, "leash[i][j - 1], leash[i - 1][j - 1]", "along the route alone"),
    ("frechet", 'float("inf")', "0", "border of zeros"),
    ("frechet", TABLE, '[[float("inf")] * (len(path) + 1)] * (len(route) + 1)', "one list for all"),
    ("frechet", "leash[0][0] = 0", f"leash[0][0] = 0; {CORRIDOR}", "`corridor`"),
    ("frechet", "leash[0][0] = 0", "pass", None),
    ("frechet", "leash[-1][-1]", "leash[-2][-2]", None),
    ("frechet", "leash[-1][-1]", "max(map(distance, route, path))", None),
    ("frechet", "distance(r, p)", "int(distance(r, p))", None),
    ("balanced_loss", "-len", "len", "wrong sign"),
    ("balanced_loss", "(2 * alike)", "alike", "leaves the 2 out"),
    ("balanced_loss", WEIGHT, "1", "the weight 1"),
    ("balanced_loss", "(target)[target]", "(target)[1 - target]", "other kind's"),
    ("balanced_loss", WEIGHT, "torch.where(target == 1, len(target) / (2 * alike), 1)", None),
    ("focal_loss", "return -", "return ", "wrong sign"),
    ("focal_loss", FOCAL, "log_q.exp() ** focus", "by q,"),
    ("focal_loss", FOCAL, "(1 - log_q) ** focus", "by 1 − log q"),
    ("focal_loss", "** focus", "** 2", "always squares"),
    ("focal_loss", "** focus", "** (focus > 0)", None),
    ("wrong_move", DRAW, "p.argmax(1)", "likeliest"),
    ("wrong_move", "p[:, -1] = 0", "pass", "may draw STOP"),
    ("wrong_move", ".scatter(1, teacher[:, None], 0)", "", "the teacher's exit"),
    ("wrong_move", DRAW, "torch.multinomial((p > 0).float(), 1)[:, 0]", None),
    ("wrong_move", DRAW, "torch.multinomial(p[0], len(p), True)", None),
    ("detour_sampling", "< epsilon", "> epsilon", "chance of a wrong move"),
    ("detour_sampling", "at_goal | heads", "heads", "walk on from the goal"),
    ("detour_sampling", "< epsilon", "< 0.6", None),
    ("detour_sampling", COIN, "torch.rand(1)", None),
    ("detour_sampling", COIN, "torch.randn(len(teacher))", None),
]  # fmt: skip


@pytest.mark.parametrize(("name", "right", "wrong", "hint"), HINTED)
def test_a_mistake_gets_the_hint_that_names_it_or_else_none(name, right, wrong, hint):
    case, _, given = outcome(name, right, wrong).partition("Hint: ")
    assert "and the answer is" in case
    assert hint in given if hint else not given


@pytest.mark.parametrize(
    ("name", "right", "wrong", "message"),
    [
        ("hausdorff", "return max", "max", "End it with `return`"),
        ("hausdorff", WORST, "strays, misses", "should return a single number"),
        ("hausdorff", WORST, f"{WORST} + 0 * len(path[1])", "happened in case 6 of 7"),
        ("focal_loss", ") * log_q", ").mean() * log_q.mean()", "one number a step"),
        ("focal_loss", "log_s.gather", "log_s.detach().gather", "no gradient flows"),
        ("wrong_move", "log_p.exp()", "log_p.exp_()", "changes a tensor"),
        ("wrong_move", DRAW, "torch.multinomial(p, 1)", "of shape [4000, 1]"),
        ("wrong_move", DRAW, f"{DRAW}.float()", "type torch.float32"),
        ("wrong_move", DRAW, f"{DRAW}.tolist()", "gives a list"),
        ("wrong_move", "p[:, -1] = 0", "p[:, -1] = 0; torch.manual_seed(0)", "Don't set a seed"),
        ("detour_sampling", COIN, "torch.tensor(__import__('numpy').random.rand(4000))", "NumPy"),
    ],
)
def test_a_function_that_could_not_be_used_is_told_why(name, right, wrong, message):
    assert message in outcome(name, right, wrong)

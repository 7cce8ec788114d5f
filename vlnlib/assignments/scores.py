"""Assignment 1: SPL and nDTW. Every case lies in this corridor, whose numbers are metres.

A --2-- B --3-- C --3-- D --2-- E --4-- F
"""

from collections.abc import Callable
from math import exp, inf

from vlnlib.assignments.cases import Case, Numbers, check_cases, passed

POSITION = {"A": 0.0, "B": 2.0, "C": 5.0, "D": 8.0, "E": 10.0, "F": 14.0}
PERCENT = "Return a share from 0 to 1, not a percentage."


def corridor(a: str, b: str) -> float:
    """The distance in metres between two nodes of the corridor."""
    return abs(POSITION[a] - POSITION[b])


def _case(
    route: str, path: str, answer: float, working: str, mistakes: dict[Numbers, str], *more: float
) -> Case:
    story = f"The route is {' '.join(route)}, and the path is {' '.join(path)}."
    story += "".join(f" The threshold is {x:g} m." for x in more)
    return Case(story, (list(route), list(path), corridor, *more), answer, working, mistakes)


def check_spl(spl: Callable[..., float]) -> None:
    failure = "A walk that fails scores 0, however short it is. Multiply by the success."
    moves = "Lengths are in metres. Add up the distances between the nodes, and don't count them."
    cases = [
        _case("ABCDE", "ABCDE", 1, "the path is the shortest way", {100: PERCENT}, 3),
        _case("ABCDE", "ABC", 0, "it ends 5 m from the goal", {1: failure, 2: failure}, 3),
        _case("ABCDE", "ABCBCDE", 10 / 16, "it walks 16 m where 10 m would do", {
            16 / 10: "The ratio is upside down. The shortest distance goes on top.",
            4 / 6: moves,
            5 / 7: moves,
            1: "The detour must cost something. Add up every move of the path, and divide by "
            "the larger of that length and the shortest distance.",
        }, 3),
        _case("ABCDE", "ABCD", 1, "it ends within 3 m of the goal, and 10 / max(10, 8) is 1", {
            10 / 8: "Stopping short must not score above 1. Divide by max(shortest, length).",
            0: "Success does not need the goal itself, only a node nearer than the threshold.",
        }, 3),
        _case("ABCD", "ABC", 0, "it ends exactly 3 m from the goal, which is a failure", {
            1: "Success needs a distance below the threshold: use <, not <=.",
        }, 3),
        _case("ABCDE", "ABCDEF", 0, "it ends 4 m past the goal", {
            10 / 14: "Passing the goal is not success. Only the path's last node counts.",
        }, 3),
        _case("ABCDE", "ABCDEF", 10 / 14, "4 m is near enough now, and it walks 14 m", {
            0: "Use the argument `threshold`, and not a fixed 3 m.",
            1: "The shortest distance runs to the goal, and not to where the agent stopped.",
        }, 5),
        _case("ABCDEFE", "ABCDEFE", 10 / 18, "it walks 18 m to a goal that is 10 m away", {
            1: "Use the shortest distance from start to goal, and not the route's length.",
        }, 3),
    ]  # fmt: skip
    check_cases(spl, cases)
    passed("spl")


def check_dtw(dtw: Callable[..., float]) -> None:
    unpaired = "Some nodes are left out. Every node of both lists needs a partner."
    stuck = "The pairing can't get to the end. It may advance along the {} alone, too."
    cases = [
        _case("ABC", "ABC", 0, "each node is paired with itself", {
            inf: "Every cost is infinite. The table needs a start that costs 0, and the diagonal "
            "step that leads from there to the first pair.",
            5: "The diagonal step is missing. The pairing may advance along both lists at once.",
        }),
        _case("ABC", "ABCDE", 8, "D and E are both paired with C, for 3 + 5", {
            0: unpaired,
            inf: stuck.format("path"),
            34: "Add up the distances themselves, and not their squares.",
            8 / 3: "DTW is a sum. Dividing comes later, in nDTW.",
            8 / 5: "DTW is a sum. Dividing comes later, in nDTW.",
        }),
        _case("ABCDE", "ABC", 8, "D and E are both paired with C, for 3 + 5", {
            0: unpaired,
            inf: stuck.format("route"),
        }),
        _case("BCD", "ABCD", 2, "the first nodes, B and A, must be paired", {
            0: "The pairing skips the start. The table's border must be infinite, not 0.",
        }),
        _case("ABC", "ABCBABC", 5, "B is paired with B C B A B, for 0 + 3 + 0 + 2 + 0", {
            0: "Pairing each node with its nearest ignores their order. Pairs never go back.",
            11: "Taking the cheapest next pair is greedy. Fill in the whole table.",
        }),
    ]  # fmt: skip
    check_cases(dtw, cases)
    passed("dtw")


def check_ndtw(ndtw: Callable[..., float]) -> None:
    cases = [
        _case("ABCD", "ABCD", 1, "DTW is 0, and exp(0) is 1", {
            100: PERCENT,
            0: "A perfect path scores 1. Take the exponential of minus the scaled DTW.",
        }, 3),
        _case("ABCD", "ABCDEF", exp(-8 / 12), "DTW is 2 + 6, so it is exp(−8 / (3 × 4))", {
            exp(8 / 12): "The minus sign is missing, so a worse path scores more.",
            exp(-8 / 18): "Divide by the number of the route's nodes, and not the path's.",
            exp(-8 / 9): "Divide by the number of the route's nodes, and not of its moves.",
            exp(-8 / 24): "Divide by the number of the route's nodes, and not by its metres.",
            exp(-8 / 4): "Divide by the threshold too.",
            exp(-8 / 3): "Divide by the number of the route's nodes too.",
            exp(-8 / 3 * 4): "The threshold and the number of nodes need brackets around them.",
            exp(-8 / 4 * 3): "The threshold and the number of nodes need brackets around them.",
            0: "nDTW is not multiplied by success. That product is another score, SDTW.",
        }, 3),
        _case("ABCD", "ABCDEF", exp(-8 / 4), "it is exp(−8 / (1 × 4))", {
            exp(-8 / 12): "Use the argument `threshold`, and not a fixed 3 m.",
        }, 1),
    ]  # fmt: skip
    check_cases(ndtw, cases)
    passed("ndtw")

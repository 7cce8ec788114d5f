"""Assignment 1: the Hausdorff and Fréchet distances. The cases lie in this corridor, in metres.

A --2-- B --3-- C --3.5-- D --2-- E
"""

from collections.abc import Callable
from math import inf

from vlnlib.assignments.cases import Case, Mistakes, check_cases, passed

POSITION = {"A": 0.0, "B": 2.0, "C": 5.0, "D": 8.5, "E": 10.5}


def corridor(a: str, b: str) -> float:
    """The distance in metres between two nodes of the corridor."""
    return abs(POSITION[a] - POSITION[b])


def _case(route: str, path: str, answer: float, working: str, scale: int = 1) -> Case:
    story = f"The route is {' '.join(route)}, and the path is {' '.join(path)}."
    if scale > 1:
        story += f" This time `distance` measures a corridor that is {scale} times as long."
    arguments = (list(route), list(path), lambda a, b: scale * corridor(a, b))
    return Case(story, arguments, answer, working)


def check_hausdorff(hausdorff: Callable[..., float]) -> None:
    cases = [
        _case("ABC", "ABC", 0, "every node is in both lists"),
        _case("ABC", "ABCDE", 5.5, "the path's E is 5.5 m from C, the nearest node of the route"),
        _case("ABCD", "AB", 6.5, "the route's D is 6.5 m from B, the nearest node of the path"),
        _case("BCD", "BAB", 6.5, "A is 2 m from the route, and D is 6.5 m from the path"),
        _case("ABC", "ABCDCBA", 3.5, "only D is off the route, by 3.5 m"),
        _case("ABC", "A", 5, "the agent never moves, and C is 5 m away"),
        _case("ABC", "ABCD", 7, "D is 2 × 3.5 m from C", scale=2),
    ]
    mistakes: Mistakes = {
        "measures only from the path's nodes to the route": (0, 5.5, 0, 2, 3.5, 0, 7),
        "measures only from the route's nodes to the path": (0, 0, 6.5, 6.5, 0, 5, 0),
        "adds the two directions, in place of taking the larger": (0, 5.5, 6.5, 8.5, 3.5, 5, 7),
        "takes each node's farthest partner, not its nearest": (5, 10.5, 8.5, 8.5, 8.5, 5, 17),
        "calls `corridor`, and not its argument `distance`": (0, 5.5, 6.5, 6.5, 3.5, 5, 3.5),
    }
    check_cases(hausdorff, cases, mistakes)
    passed("hausdorff")


def check_frechet(frechet: Callable[..., float]) -> None:
    cases = [
        _case("ABC", "ABC", 0, "each node is paired with itself"),
        _case("ABC", "ABCDE", 5.5, "D and E are both paired with C, and E is the farther"),
        _case("ABCDE", "ABC", 5.5, "D and E are both paired with C, and E is the farther"),
        _case("BCD", "ABCD", 2, "the first nodes, B and A, must be paired"),
        _case("ABC", "ABCBABC", 3, "the route waits at B while the path walks B C B A B"),
        _case("ABCBA", "A", 5, "the agent never moves, so C is paired with A"),
        _case("ABC", "ABCD", 7, "D is paired with C, which is 2 × 3.5 m away", scale=2),
    ]
    mistakes: Mistakes = {
        "adds up the pairs' distances, as DTW does": (0, 9, 9, 2, 5, 9, 7),
        "ignores the order of the nodes, as `hausdorff` does": (0, 5.5, 5.5, 2, 0, 5, 7),
        "never advances along both lists at once": (3, 5.5, 5.5, 3.5, 3, 5, 7),
        "never advances along the path alone": (0, inf, 5.5, inf, inf, 5, inf),
        "never advances along the route alone": (0, 5.5, inf, 2, 3, inf, 7),
        "may skip the first nodes, as with a border of zeros": (0, 5.5, 5.5, 0, 0, 0, 7),
        "has one list for all its table's rows, as `[row] * n` has": (3, 5.5, 5.5, 3.5, 3, 0, 7),
        "calls `corridor`, and not its argument `distance`": (0, 5.5, 5.5, 2, 3, 5, 3.5),
    }
    check_cases(frechet, cases, mistakes)
    passed("frechet")

"""Which way a street runs, as a person who stands in it would judge."""

import math

from vlnlib.datasets.types import Graph

STRETCH, MOST_LINKS = 28.0, 8  # a street's direction is judged over so many metres, or links
KINK = 8.0  # metres: a sharp turn beside a shorter link is a flaw of the map, and no corner


def turn(degrees: float) -> float:
    """An angle wrapped into (-180, 180]: right is positive."""
    return 180 - (180 - degrees) % 360


def street_directions(graph: Graph, node: int) -> list[float]:
    """The compass heading of the street that each of a node's exits leads into."""
    return [_street_direction(graph, node, slot) for slot in range(graph.degree[node])]


def _street_direction(graph: Graph, node: int, slot: int) -> float:
    """A real map's links can point far from their street, and two nodes can share one spot.

    So the street's nearby links vote, each by its length, and the middle direction wins. Just
    before a junction there are few of them ahead, and those behind vote too.
    """
    onward = int(graph.neighbours[node, slot])
    links = _links_along(graph, node, onward, STRETCH)
    missing = STRETCH - sum(map(abs, links))
    behind = [n for n in graph.neighbours[node, : graph.degree[node]].tolist() if n != onward]
    if len(behind) == 1 and missing > 0:
        links += [-link for link in _links_along(graph, node, behind[0], missing)]
    votes = [(math.degrees(math.atan2(link.real, link.imag)) % 360, abs(link)) for link in links]
    votes.append((float(graph.headings[node, slot]), 2.0))  # it decides where links have no length
    return min(votes, key=lambda a: sum(metres * abs(turn(b - a[0])) for b, metres in votes))[0]


def _links_along(graph: Graph, node: int, onward: int, metres: float) -> list[complex]:
    """A street's links as east + north·i, for so many metres, or up to a junction or a corner."""
    links: list[complex] = []
    while sum(map(abs, links)) < metres and len(links) < MOST_LINKS:
        link = complex(*graph.position[onward, :2] - graph.position[node, :2])
        if links and min(abs(link), abs(links[-1])) > KINK and (link / links[-1]).real < 0.2:
            break
        links.append(link)
        ahead = [n for n in graph.neighbours[onward, : graph.degree[onward]].tolist() if n != node]
        if len(ahead) != 1:
            break
        node, onward = onward, ahead[0]
    return links

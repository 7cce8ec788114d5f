"""Shortest-path distances, for whole arrays of nodes at once and with no table of the city."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from vlnlib.datasets.types import Floats, Graph, Ints


class Metres:
    """Walking distance within a building. Buildings are small, so each has a full table."""

    def __init__(self, graph: Graph) -> None:
        count, self.building = connected_components(graph.edges, directed=False)
        self.column = np.zeros(len(graph), np.int64)  # a node's number within its building
        self.table = np.full((len(graph), np.bincount(self.building).max()), np.inf)
        for building in range(count):
            nodes = np.flatnonzero(self.building == building)
            self.column[nodes] = np.arange(len(nodes))
            self.table[nodes, : len(nodes)] = dijkstra(graph.edges[nodes][:, nodes])

    def __call__(self, a: Ints, b: Ints) -> Floats:
        """Between nodes `a` and `b` of one building, which broadcast against each other."""
        return np.asarray(self.table.take(a * self.table.shape[1] + self.column[b]))


class Hops:
    """Edges to walk between street nodes, ignoring direction.

    Nineteen nodes in twenty lie mid-block, where a path can only leave by one of the block's two
    ends. So the search runs on the much smaller graph of the ends, from just the ones asked about.
    """

    def __init__(self, graph: Graph) -> None:
        first, targets = graph.edges.indptr.tolist(), graph.edges.indices.tolist()
        around = [targets[first[n] : first[n + 1]] for n in range(len(graph))]
        _, component = connected_components(graph.edges, directed=False)
        one_each = np.unique(component, return_index=True)[1].tolist()  # a ring has no junction
        ends = sorted({n for n, others in enumerate(around) if len(others) != 2} | set(one_each))
        number = {node: k for k, node in enumerate(ends)}

        self.ends = np.zeros((len(graph), 2), np.int64)  # the ends of each node's block
        self.ends[ends] = np.arange(len(ends))[:, None]
        self.to_end = np.zeros((len(graph), 2), np.float32)  # and the hops to each
        self.block = np.arange(len(graph))  # named after one of its nodes
        shortest: dict[tuple[int, int], int] = {}
        for end in ends:
            for step in around[end]:
                walk = [end, step]
                while walk[-1] not in number:
                    walk.append(sum(around[walk[-1]]) - walk[-2])  # the other neighbour
                pair, length, inner = (number[end], number[walk[-1]]), len(walk) - 1, walk[1:-1]
                shortest[pair] = min(length, shortest.get(pair, length))
                self.ends[inner], self.block[inner] = pair, step
                self.to_end[inner, 0] = np.arange(1, length)
                self.to_end[inner, 1] = np.arange(length - 1, 0, -1)
        source, target = np.array(list(shortest)).T
        lengths = np.array(list(shortest.values()), float)
        self.blocks = csr_array((lengths, (source, target)), shape=(len(ends), len(ends)))

    def __call__(self, a: Ints, b: Ints, limit: float = np.inf) -> Floats:
        """Between nodes `a` and `b`, which broadcast. Distances over `limit` may be too large."""
        sources, row = np.unique(self.ends[a], return_inverse=True)
        row = row.reshape(*np.shape(a), 2)
        table = dijkstra(self.blocks, indices=sources, limit=limit).astype(np.float32)
        from_a, from_b, column = self.to_end[a], self.to_end[b], self.ends[b]
        hops = np.where(
            self.block[a] == self.block[b], abs(from_a[..., 0] - from_b[..., 0]), np.inf
        )
        for i, j in ((0, 0), (0, 1), (1, 0), (1, 1)):
            between = table.take(row[..., i] * table.shape[1] + column[..., j])
            hops = np.minimum(hops, from_a[..., i] + between + from_b[..., j])
        return hops.astype(np.float64)

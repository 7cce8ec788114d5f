"""Shortest-path distances, for whole arrays of nodes at once and with no table of the city."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from vlnlib.datasets.types import Floats, Graph, Ints

TABLE_NODES = 1000  # R2R's largest building has about a third as many
KEPT_DISTANCES = 2**27  # 1 GB


class Metres:
    """Walking distance within a building.

    Small buildings get a full table. A table grows with the square of the nodes, so where some
    building is large, the search runs from just the nodes that are asked about.
    """

    def __init__(self, graph: Graph) -> None:
        _, self.building = connected_components(graph.edges, directed=False)
        sizes = np.bincount(self.building)
        members = np.split(np.argsort(self.building, kind="stable"), sizes.cumsum()[:-1])
        self.edges = [graph.edges[nodes][:, nodes] for nodes in members]
        self.width = int(sizes.max())
        self.column = np.zeros(len(graph), np.int64)  # a node's number within its building
        for nodes in members:
            self.column[nodes] = np.arange(len(nodes))
        self.rows: dict[int, Floats] = {}
        self.table: Floats | None = None
        if self.width <= TABLE_NODES:
            self.table = np.full((len(graph), self.width), np.inf)
            for nodes, edges in zip(members, self.edges, strict=True):
                self.table[nodes, : len(nodes)] = dijkstra(edges)

    def __call__(self, a: Ints, b: Ints) -> Floats:
        """Between nodes `a` and `b` of one building, which broadcast. Let `a` be the fewer."""
        if self.table is not None:
            return np.asarray(self.table.take(a * self.width + self.column[b]))
        a, b = np.broadcast_arrays(a, b)
        metres, columns = np.empty(a.size), self.column[b.ravel()]
        for node, pairs in pd.Series(columns).groupby(a.ravel()).indices.items():
            metres[pairs] = self._row(node)[columns[pairs]]
        return metres.reshape(a.shape)

    def _row(self, node: int) -> Floats:
        """[width] the node's row of the table, which is kept while there is room."""
        if node not in self.rows:
            if len(self.rows) * self.width >= KEPT_DISTANCES:
                self.rows.clear()
            row = dijkstra(self.edges[self.building[node]], indices=self.column[node])
            self.rows[node] = np.r_[row, np.full(self.width - len(row), np.inf)]
        return self.rows[node]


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

"""Connected components by union-find. Importing SciPy's would slow training from the cache."""

from collections.abc import Iterable


def find_component_roots[T: (int, str)](edges: Iterable[tuple[T, T]]) -> dict[T, T]:
    """Map each node in `edges` to the smallest node of its connected component."""
    parents: dict[T, T] = {}

    def find_root(node: T) -> T:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = parents[parent]
            node = parent
        return node

    for edge in edges:
        first, second = sorted(map(find_root, edge))
        parents[second] = first
    return {node: find_root(node) for node in list(parents)}

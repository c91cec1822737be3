"""One file a row. Each has a generator `comparisons(scratch: Path) -> Iterator[Comparison]`.

A comparison is measured while the generator waits at its `yield`, so a `with` block around it keeps a lab or an API up.
"""

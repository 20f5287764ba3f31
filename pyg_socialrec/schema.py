"""Names of tables, columns, node types and edge types."""

from typing import NamedTuple


class Columns(NamedTuple):
    """A table's columns, in the order assumed when it has no header."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


TABLES = {
    "interactions": Columns(("user", "item"), ("rating", "time")),
    "shares": Columns(("user", "friend", "item"), ("time", "kind", "rating")),
    "groups": Columns(("group", "user", "item"), ("time", "kind", "rating")),
    "friends": Columns(("user", "friend"), ("weight", "time")),
    "pairs": Columns(("user", "item")),
    "users": Columns(("user",)),
    "items": Columns(("item",)),
}

SPLITS = ("random", "per-user", "leave-one-out", "time", "none")

USER = "user"
ITEM = "item"
HYPEREDGE = "hyperedge"
RELATION = "relation"

INTERACTS = (USER, "interacts", ITEM)
# Only in a part of a graph, which samples the interactions apart for each direction.
HISTORIES = (ITEM, "history", USER)
TRUSTS = (USER, "trusts", USER)
USER_IN = (USER, "in", HYPEREDGE)
ITEM_IN = (ITEM, "in", HYPEREDGE)
SUPPORTS = (HYPEREDGE, "supports", RELATION)
JOINS = (USER, "joins", RELATION)

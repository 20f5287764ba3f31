import pytest

from pyg_socialrec.reading import ReadOptions, read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as the file t.csv. Gives plain lists by column, and the notes."""
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(content, kind="interactions", columns=None, **options):
        source = content
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            source = path
        table = read_table(source, kind, columns=columns, options=ReadOptions(**options))
        found = {name: column.values() for name, column in table.ids.items()} | table.numbers
        assert all(len(column) == len(table) for column in found.values())
        return {name: column.tolist() for name, column in found.items()}, " | ".join(table.notes)

    return read

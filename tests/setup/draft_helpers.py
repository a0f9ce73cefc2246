"""Read and edit the cells of a draft by entry index."""

from fgar.setup import edits


def list_cells(draft, *columns):
    return [tuple(entry[column] for column in columns) for entry in draft.entries]


def set_cells(draft, entry_index, **changes):
    return edits.set_cells(draft, {draft.entries[entry_index].key: changes})

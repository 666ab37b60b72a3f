"""Sizes, as people read them."""


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"

"""The templates of the page and the badges. Every value that they show is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from rlharness.reports.text import printable


def _finalize(value: object) -> object:
    return printable(value) if type(value) is str else value  # Markup is a subclass, and is ours


TEMPLATES = Environment(
    loader=PackageLoader("rlharness.reports"),
    autoescape=True,
    finalize=_finalize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)

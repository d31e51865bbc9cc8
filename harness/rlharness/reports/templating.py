"""The templates of the pages and the badges. Every value that they show is escaped."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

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


def render_page(
    template: str, scripts: Iterable[str], styles: Iterable[str], data: object, **values: object
) -> str:
    """A page that holds its scripts, its styles, and `data` as JSON for the scripts to read."""
    script = _joined(scripts)
    return TEMPLATES.get_template(template).render(
        style=Markup(_joined(styles)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=Markup(msgspec.json.encode(data).decode().replace("<", r"\u003c")),
        **values,
    )


def _joined(names: Iterable[str]) -> str:
    folder = files("rlharness.reports") / "templates"
    return "\n".join((folder / name).read_text("utf-8") for name in names)

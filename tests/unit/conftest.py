import pytest

SITE = "/home/me/venv/lib/python{python}/site-packages/"


@pytest.fixture
def traceback():
    """Builds one from frames written `path[:function[:source]]`; `./path` is the user's own."""

    def build(error, *frames, python="3.10"):
        lines = ["Traceback (most recent call last):"]
        for frame in frames:
            path, function, source = [*frame.split(":", 2), "", ""][:3]
            folder = "/home/me/work" if path.startswith("./") else SITE.format(python=python)
            lines.append(
                f'  File "{folder}{path.lstrip(".")}", line 7, in {function or "<module>"}'
            )
            lines += [f"    {source}"] if source else []
        return "\n".join([*lines, error, ""])

    return build

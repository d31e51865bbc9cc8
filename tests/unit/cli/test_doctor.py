import json
import random
import re
import sys

import pytest
from click.testing import CliRunner

from rlharness.cli import main
from rlharness.cli.doctor import LOG_LIMIT
from rlharness.knowledge.base import Knowledge
from rlharness.knowledge.diagnosis.diagnose import diagnose
from rlharness.knowledge.diagnosis.fixes import install_command, install_requirements, plan_fix
from rlharness.knowledge.diagnosis.installation import Installation
from support import rlharness, write

ERROR = "AttributeError: module 'jax' has no attribute 'linear_util'"
LIST = "dm-haiku==0.0.10\njax==0.4.28\njaxlib==0.4.28\n"


def doctor(*arguments, stdin=None):
    return CliRunner().invoke(main, ["doctor", "--offline", *map(str, arguments)], input=stdin)


@pytest.fixture
def log(traceback):
    return traceback(ERROR, "./train.py", "haiku/_src/dot.py")


def test_it_says_what_clashes_why_the_command_how_sure_and_the_nearest_stack(log):
    result = doctor(stdin=f"It broke.\n\n{log}\nMy packages:\n{LIST}")
    assert result.exit_code == 0
    for words in [
        "dm-haiku 0.0.10, jax 0.4.28 (proven, rule haiku-jax-linear-util)",
        "jax 0.4.24 removed jax.linear_util",
        'pip install "dm-haiku==0.0.11"',
        "Nearest known-good stack: 3.",
    ]:
        assert words in result.output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows_give_the_same_json(tmp_path, log, encoding):
    (tmp_path / "log").write_text(log, encoding, newline="\r\n")
    (tmp_path / "list").write_text(LIST, encoding, newline="\r\n")
    result = doctor("--json", "--log", tmp_path / "log", "--packages", tmp_path / "list")
    answer = json.loads(result.stdout)
    assert (answer["format"], answer["error"]) == (1, ERROR)
    assert answer["nearest_stack"]
    assert answer["findings"][0]["fix"] == ["dm-haiku>=0.0.11", "jax<0.4.24"]


def test_a_live_interpreter_is_listed():
    answer = json.loads(doctor("--json", "--python", sys.executable).stdout)
    assert "msgspec" in answer["packages"]
    assert answer["python"].startswith(f"3.{sys.version_info.minor}.")


def test_a_matrix_adds_its_own_rules(tmp_path):
    (tmp_path / "matrix.toml").write_text('format = 1\nrules = ["mine.toml"]')
    (tmp_path / "mine.toml").write_text(
        '[[rules]]\nid = "mine"\nsignature = ["boom"]\nfix = ["ours<2"]\nexplanation = "Why."'
    )
    output = doctor("--matrix", tmp_path / "matrix.toml", stdin="boom").output
    assert "(reported, rule mine)" in output
    assert 'pip install "ours<2"' in output


def test_it_says_when_it_does_not_know(traceback):
    result = doctor(stdin=traceback("ValueError: \x1b]0;title\x07odd", "jax/a.py:f"))
    assert result.exit_code == 0
    assert "I do not know this error" in result.output
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "is empty"),
        (["--log", "absent.txt"], "cannot read"),
        (["--log", "-", "--packages", "-"], "only one"),
        (["--packages", "a", "--python", "b"], "not both"),
        (["--python", "absent"], "not a Python"),
    ],
)
def test_bad_input_is_named(arguments, message):
    result = doctor(*arguments, stdin="")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_log_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.truncate(LOG_LIMIT + 1)
    result = doctor("--log", tmp_path / "log")
    assert (result.exit_code, "limit of 64 MiB" in result.stderr) == (2, True)


@pytest.mark.parametrize("seed", range(4))
def test_no_mangled_paste_is_answered_with_a_traceback(seed, traceback):
    generator = random.Random(seed)
    errors = [
        ERROR,
        "ImportError: cannot import name 'x'",
        "ModuleNotFoundError: No module named 'jax.a.b'; 'jax.a' is not a package",
        "TypeError: A.__init__() missing 1 required positional argument: 'seed'",
        "RuntimeError: jaxlib is version 0.1.2, but this version of jax requires version >= 9.9.",
        "ImportError: /v/site-packages/reverb/a.so: undefined symbol: _ZN10tensorflow",
        "ValueError: x was removed in v1.2; it needs numpy>=1.2",
        "jax 0.4.1 requires numpy>=1.2, but you have numpy 1.1 which is incompatible",
    ]
    frames = ["./a.py", "jax/_src/a.py:f:jnp.clip(x)", "haiku/b.py:Class", "odd name/c.py"]
    odd = "Python 3.\npython 2.7\ntensorflow==1!2.0+a\ndm-reverb==0.0.1\nflax==99.0.dev0\n"
    for _ in range(60):
        text = traceback(generator.choice(errors), *generator.sample(frames, 2))
        words = re.split(r"(\W)", text + generator.choice(["", LIST, odd]))
        for _ in range(generator.randint(0, 4)):
            words[generator.randrange(len(words))] = generator.choice(["", *words])
        log = "".join(words)
        findings, installation = diagnose(log, Installation({}), knowledge := Knowledge())
        for fix in (fix for finding in findings for fix in finding.fix):
            assert install_command(
                install_requirements(fix, plan_fix(fix, installation, knowledge), installation)
            )


def test_a_stray_byte_does_not_spoil_a_log(tmp_path, log):
    (tmp_path / "log").write_bytes("━━█▍ 100%\n".encode() + b"caf\xe9\n" + log.encode())
    assert "rule haiku-jax-linear-util" in doctor("--log", tmp_path / "log").output


def findings_of(rule, log):
    found = json.loads(doctor("--json", stdin=log).stdout)["findings"]
    return [finding for finding in found if finding["rule"] == rule]


@pytest.mark.parametrize(
    ("packages", "fix"),
    [
        (["jaxlib==0.4.13+cuda11.cudnn86"], ["nvidia-cudnn-cu11~=8.9"]),
        (["jaxlib==0.4.13+cuda11.cudnn86", "nvidia-cudnn-cu12==8.8.0"], ["nvidia-cudnn-cu11~=8.9"]),
        (["nvidia-cudnn-cu11==8.5.0.96"], ["nvidia-cudnn-cu11~=8.9"]),
        (["jax-cuda12-plugin==0.4.28"], ["nvidia-cudnn-cu12~=8.9"]),
        (["jax-cuda13-plugin==0.8.0"], ["nvidia-cudnn-cu13~=8.9"]),
        (["nvidia-cudnn-cu11==8.5.0.96", "nvidia-cudnn-cu12==8.8.0"], []),
        (["six==1.16.0"], []),
    ],
)
def test_cudnn_is_offered_only_for_the_cuda_in_use(tmp_path, packages, fix):
    log = "Loaded runtime CuDNN library: 8.5.0 but source was compiled with: 8.9.1."
    (tmp_path / "list").write_text("\n".join(packages))
    done = doctor("--json", "--log", "-", "--packages", tmp_path / "list", stdin=log)
    (finding,) = [f for f in json.loads(done.stdout)["findings"] if f["rule"] == "cudnn-too-old"]
    assert finding["fix"] == fix


@pytest.mark.parametrize("cuda", [12, 13])
def test_a_plugin_out_of_step_is_named_for_its_cuda(cuda):
    (finding,) = findings_of(
        "jax-cuda-plugin",
        f"JAX plugin jax_cuda{cuda}_plugin version 0.8.0 is installed, "
        "but it is not compatible with the installed jaxlib version 0.8.1",
    )
    assert f"jax-cuda{cuda}-plugin==0.8.1" in finding["fix"]


@pytest.mark.parametrize(
    ("versions", "is_gone"),
    [
        (
            ["0.1.75", "0.3.25", "0.4.1", "0.4.12", "0.4.14", "0.4.17", "0.4.30+cuda12.cudnn89"],
            True,
        ),
        (["0.4.13", "0.4.18", "0.4.30", "0.4.38", "0.5.0", "0.10.2"], False),
    ],
)
def test_only_a_jaxlib_that_pypi_lacks_is_called_deleted(versions, is_gone):
    for version in versions:
        log = f"ERROR: No matching distribution found for jaxlib=={version}"
        assert bool(findings_of("jaxlib-deleted", log)) == is_gone, version


def test_no_stack_is_offered_that_lacks_the_users_framework(traceback):
    log = traceback("AttributeError: module 'numpy' has no attribute 'float'", "./train.py")
    answer = json.loads(doctor("--json", stdin=f"{log}\nnumpy==1.24.0\ntf-agents==0.15.0").stdout)
    assert (answer["findings"][0]["install"], answer["nearest_stack"]) == (["numpy==1.23.5"], None)
    answer = json.loads(doctor("--json", stdin=f"{log}\nnumpy==1.24.0\ntorch==2.0.0").stdout)
    assert answer["nearest_stack"] == "3.12-sb3-2.9.2"


def test_on_windows_it_says_why_it_read_no_releases(tmp_path):
    write(tmp_path / "sitecustomize.py", "import sys; sys.modules.update(fcntl=None)")
    log = (
        'Traceback (most recent call last):\n  File "/e/site-packages/engine/a.py", line 1, in f\n'
        "    spin(the_wheel)\nValueError: it stalled\n"
    )
    env = {"PYTHONPATH": str(tmp_path), "RLHARNESS_CACHE": str(tmp_path)}
    said = " ".join(rlharness("doctor", cwd=tmp_path, env=env, input=log).stdout.split())
    assert "of engine: on Windows, reading releases works only inside WSL. To find" in said


@pytest.mark.parametrize("count", [3, 40])
def test_it_counts_the_listed_packages_that_a_fix_was_not_checked_against(tmp_path, log, count):
    others = [f"lab-tool-{n}" for n in range(count)]
    listed = write(tmp_path / "list", LIST + "".join(f"{name}==1.0\n" for name in others))
    flags = "--log", write(tmp_path / "log", log), "--packages", listed
    answer = json.loads(doctor("--json", *flags).stdout)
    assert answer["unasked"] == (sorted(others) if count == 40 else [])
    assert ("suits 40 of the listed" in doctor(*flags).stdout) == (count == 40)

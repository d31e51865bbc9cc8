"""What `init` reads from a project's code and from its logs."""

import shutil

import pytest

from rlharness.commands.init.flags import flags_of
from rlharness.commands.init.trial import _in_output, in_earlier_logs
from rlharness.model.stacks import Metric
from support import ROOT, write

HYDRA = "@hydra.main(config_path='conf', config_name='base')\ndef main(cfg): ..."
TYRO = "class Env:\n    seed: int = 0\nclass Args:\n    {}\ntyro.cli(Args)"
BY_HYDRA = "hydra.run.dir={out}"


@pytest.mark.parametrize(
    ("files", "given", "wanted"),
    [
        (
            {
                "train.py": "p.add_argument('--seeds')\np.add_argument('-s', '--seed')\n"
                "p.add_argument('--log_dir')"
            },
            "",
            "--seed {seed} --log_dir {out}",
        ),
        (
            {
                "train.py": "from lib.cli import main",
                "lib/__init__.py": "",
                "lib/cli.py": "def main():\n    p.add_argument('--random-seed')",
            },
            "--random-seed 5 --n 1",
            "--random-seed {seed} --n 1",
        ),
        ({"train.py": "click.option('--seed')"}, "--seed=1", "--seed={seed}"),
        ({"train.py": "p.add_argument('--seed')"}, "--rng {seed}", "--rng {seed}"),
        ({"train.py": TYRO.format("seed: int = 1\n    env: Env")}, "", "--seed {seed}"),
        ({"train.py": TYRO.format("train_env: Env")}, "", "--train-env.seed {seed}"),
        ({"train.py": TYRO.format("a: Env\n    b: Env")}, "", ""),
        ({"train.py": "def main(seed: int): ...\ntyro.cli(main)"}, "", "--seed {seed}"),
        (
            {
                "train.py": "flags.DEFINE_integer('seed', 0, '')\n"
                "flags.DEFINE_string(name='workdir')"
            },
            "",
            "--seed {seed} --workdir {out}",
        ),
        (
            {"train.py": HYDRA, "conf/base.yaml": "seed: 1\nenv: {seed: 2}"},
            "seed=3",
            f"seed={{seed}} {BY_HYDRA}",
        ),
        (
            {
                "train.py": HYDRA,
                "conf/base.yaml": "defaults: [{arch: a}]\nenv:\n  seed: ${arch.seed}",
                "conf/arch/a.yaml": "seed: 1",
            },
            "",
            f"arch.seed={{seed}} {BY_HYDRA}",
        ),
        ({"train.py": HYDRA, "conf/base.yaml": "seed: ["}, "", ""),
        ({"train.py": "seed = 1  # --seed\nprint 'old'"}, "", ""),
    ],
)
def test_the_flags_of_each_parser(tmp_path, files, given, wanted):
    for name, text in files.items():
        write(tmp_path / name, text)
    command = ["python", "train.py", *given.split()]
    assert flags_of(tmp_path, command).added_to(command)[2:] == wanted.split()


@pytest.mark.parametrize(
    ("sample", "name", "source"),
    [
        ("pytorch.tfevents", "events.out.tfevents.1.a", {"tensorboard": "charts/return"}),
        ("sb3.csv", "progress.csv", {"csv": "progress.csv", "column": "rollout/ep_rew_mean"}),
        ("sb3-monitor.csv", "0.monitor.csv", {"csv": "*.monitor.csv", "column": "r"}),
        ("acme.csv", "2026-01-02.csv", {"csv": "*.csv", "column": "episode_return"}),
        (
            "rllib.jsonl",
            "result.json",
            {"jsonl": "result.json", "key": "env_runners/episode_return_mean"},
        ),
    ],
)
def test_the_return_is_picked_from_each_writers_log(tmp_path, sample, name, source):
    write(tmp_path / "runs/losses.csv", "step,loss,reward_std\n1,2,3\n")
    shutil.copy(ROOT / "tests/unit/logs/samples" / sample, tmp_path / "runs" / name)
    proposal = in_earlier_logs(tmp_path)
    assert (proposal.metric, proposal.score) == (Metric(**source, at_least=0), 13.5)


def test_a_printed_return_is_proposed_when_there_is_no_log():
    proposal = _in_output("loss=3 mean_reward=1.5, n=1\nloss=2 mean_reward=4, n=2\n")
    assert (proposal.first, proposal.score, proposal.metric.at_least) == (1.5, 4, 1)

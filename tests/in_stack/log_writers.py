"""Has real libraries write one series: `python log_writers.py FOLDER WRITER...`.

The files in tests/unit/logs/samples came from here.
"""

import sys
from pathlib import Path

SERIES = [(100 * (n + 1), 1.5 * n) for n in range(10)]


def _summaries(writer):
    writer.add_text("notes", "charts/return")
    for step, value in SERIES:
        writer.add_scalar("charts/return", value, step)
        writer.add_scalar("charts/return_std", -1, step)
    writer.close()


def pytorch(folder):
    from torch.utils.tensorboard import SummaryWriter

    _summaries(SummaryWriter(folder))
    with SummaryWriter(folder + "-tensors") as writer:
        for step, value in SERIES:
            writer.add_scalar("charts/return", value, step, new_style=True, double_precision=True)


def tensorboardx(folder):
    from tensorboardX import SummaryWriter

    _summaries(SummaryWriter(folder))


def tensorflow(folder):
    import tensorflow as tf

    with tf.summary.create_file_writer(folder).as_default():
        tf.summary.text("notes", "charts/return", step=0)
        tf.summary.histogram("weights", [1.0, 2.0], step=0, buckets=2)
        for step, value in SERIES:
            tf.summary.scalar("charts/return", value, step=step)
            tf.summary.scalar("charts/return_std", -1, step=step)


def acme(folder):
    from acme.utils.loggers import CSVLogger

    logger = CSVLogger(folder, label="train", add_uid=False)
    for episode, (step, value) in enumerate(SERIES):
        logger.write(
            {"episode_length": 100, "episode_return": value, "episodes": episode, "steps": step}
        )
    logger.close()


def sb3(folder):
    from stable_baselines3.common.logger import configure
    from stable_baselines3.common.monitor import ResultsWriter

    logger = configure(folder, ["csv", "json"])
    monitor = ResultsWriter(folder, {"t_start": 0.0, "env_id": "CartPole-v1"})
    for step, value in SERIES:
        logger.record("rollout/ep_rew_mean", value)
        logger.record("time/total_timesteps", step)
        logger.dump(step)
        logger.record("train/loss", -1)  # a new column, and a row without the return
        logger.dump(step)
        monitor.write_row({"r": value, "l": 100, "t": step / 1000})
    logger.close()
    monitor.close()


def rllib(folder):
    from types import SimpleNamespace

    from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

    class Trial(SimpleNamespace):
        __hash__ = object.__hash__

    Path(folder).mkdir(parents=True)
    trial = Trial(local_path=folder, config={}, checkpoint=None, init_local_path=lambda: None)
    for logger in (CSVLoggerCallback(), JsonLoggerCallback()):
        for step, value in [(50, float("nan")), *SERIES]:
            runners = {"episode_return_mean": value, "hist": [1.0, 2.0], "note": 'a "b",\nc'}
            result = {"env_runners": runners, "num_env_steps_sampled_lifetime": step, "done": False}
            logger.log_trial_result(0, trial, result)
        logger.log_trial_end(trial)


def wandb(folder):
    import wandb

    Path(folder).mkdir(parents=True)
    run = wandb.init(dir=folder, mode="offline")
    for step, value in SERIES:
        long = "x" * 70_000 * (step == 300)  # a record that spans three blocks
        run.log({"charts": {"return": value}, "global_step": 2 * step, "note": long}, step=step)
    run.finish()


if __name__ == "__main__":
    for name in sys.argv[2:]:
        globals()[name](f"{sys.argv[1]}/{name}")

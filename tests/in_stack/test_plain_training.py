"""The shared loop, with an agent of one parameter whose every update can be worked out."""

import unittest

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.testing import assert_allclose

from smoke.events import Run
from smoke.plain_jax.environments import Environment
from smoke.plain_jax.training import Agent, Schedule, Trainer, adam_by_part

# The one step of an episode pays the action.
BANDIT = Environment(lambda state, action: (state, action, jnp.bool_(True)), 1, 0.0, horizon=1)
SCHEDULE = Schedule(rounds=5, actors=2, unroll=1, updates=3, target_period=2, capacity=64)


class RecordedRun(Run):
    def __init__(self, **settings):
        self.events = []
        super().__init__(threshold=1)
        vars(self).update(settings)

    def _emit(self, event, **fields):
        self.events.append({"event": event, **fields})

    def seen(self, kind, field):
        return [event[field] for event in self.events if event["event"] == kind]


def climber(**changes):
    """It plays its parameter, which each update raises by one. Its actors earn 1 and 32."""
    return Agent(
        init=lambda key, states: jnp.float32(0),
        act=lambda params, states: jnp.full(len(states), params),
        explore=lambda params, key, states: jnp.array([1.0, 32.0]),
        loss=lambda params, target, batch, key: -params * jnp.ones_like(batch.r_t),
        optimizer=optax.sgd(1.0),
    )._replace(**changes)


def collected(agent, schedule):
    trainer = Trainer(RecordedRun(), BANDIT, agent, schedule)
    return trainer, trainer.collect(trainer.start(jax.random.PRNGKey(0)))


class TrainerTest(unittest.TestCase):
    def test_a_training_reports_its_facts_and_stops_once_good_enough(self):
        run = RecordedRun(device="cuda")  # with no GPU, the CPU is compared with itself
        Trainer(run, BANDIT, climber(), SCHEDULE).train(good_enough=6)
        self.assertEqual(run.seen("evaluation", "mean_return"), ["0.0", "3.0", "6.0", "6.0"])
        self.assertEqual(run.seen("steps", "count"), [2, 4])
        self.assertEqual(run.seen("updates", "count"), [3, 6])
        self.assertEqual(run.seen("updates", "loss"), ["-1.0", "-4.0"])
        self.assertEqual(len(set(run.seen("parameters", "digest"))), 2)
        self.assertEqual(run.seen("agreement", "gradient_error"), ["0.0"])

    def test_the_target_is_refreshed_once_a_period(self):
        trainer, state = collected(climber(), SCHEDULE)
        state = trainer.learn(state)
        self.assertEqual((state.params, state.target_params), (3, 2))

    def test_actors_set_priorities_and_the_learner_weighs_by_them_and_renews_them(self):
        agent = climber(priority=lambda params, target, batch: batch.r_t)
        trainer, state = collected(agent, SCHEDULE._replace(updates=1, batch_size=20_000))
        assert_allclose(state.replay.masses[:3], [1, 8, 0], rtol=1e-5)

        stale = state.replay.prioritise(np.arange(2), np.float32([243, 1]))
        state = trainer.learn(state._replace(replay=stale))
        assert_allclose(state.params, 27 / 28 * 27**-0.4 + 1 / 28, atol=0.005)
        assert_allclose(state.replay.masses[:3], [1, 8, 0], rtol=1e-5)

    def test_each_part_has_its_own_rate_and_the_frozen_control_stops_all(self):
        ones = {"policy": jnp.ones(()), "critic": jnp.ones(())}
        for control, expected in ((None, [-0.1, -0.5]), ("frozen", [0, 0])):
            optimizer = adam_by_part(RecordedRun(control=control), {"policy": 0.1, "critic": 0.5})
            changes, _ = jax.jit(optimizer.update)(ones, optimizer.init(ones))
            assert_allclose([changes["policy"], changes["critic"]], expected, rtol=1e-4)

"""What the Acme smokes add to Acme: the task, the bookkeeping and the mixture critic's loss."""

import dataclasses
import math
import unittest
from unittest import mock

import acme
import gym
import jax
import numpy as np

from smoke.acme_jax import mogmpo
from smoke.acme_jax.mogmpo_starter.mogmpo import Model, prepared
from smoke.acme_tasks import POINT_MASS, PointMass, point_mass
from smoke.acme_training import LossLog, fixed_batch, rounds


def play(environment, policy):
    timestep, rewards = environment.reset(), []
    while not timestep.last():
        timestep = environment.step(policy(timestep.observation))
        rewards.append(timestep.reward)
    return rewards


def to_the_centre(position):
    return -position / max(np.abs(position).max(), 0.2)


class PointMassTest(unittest.TestCase):
    def test_the_threshold_lies_between_standing_still_and_good_play(self):
        for seed in range(20):
            self.assertAlmostEqual(sum(play(point_mass(seed), np.zeros_like)), 0, places=5)
            self.assertGreater(sum(play(point_mass(seed), to_the_centre)), POINT_MASS.solved)

    def test_without_the_cast_the_reward_turns_into_an_int_at_the_goal(self):
        rewards = play(point_mass(0, cast=False), to_the_centre)
        self.assertEqual((rewards[0].dtype, rewards[-1].dtype), (np.float32, np.int32))

    def test_with_the_cast_every_reward_fits_the_spec(self):
        rewards = play(point_mass(0), to_the_centre)
        self.assertEqual({reward.dtype.name for reward in rewards}, {"float32"})


class TrainingTest(unittest.TestCase):
    def test_a_solved_task_is_evaluated_once_more(self):
        returns = [0, 3, POINT_MASS.solved, 14]
        self.assertEqual(list(rounds(POINT_MASS, lambda: returns.pop(0))), [1, 2])
        self.assertEqual(returns, [])

    def test_an_unsolved_task_gets_its_whole_budget_and_a_last_evaluation(self):
        returns = [0, 1, 2, 3]
        task = dataclasses.replace(POINT_MASS, rounds=3)
        self.assertEqual(list(rounds(task, lambda: returns.pop(0))), [1, 2, 3])
        self.assertEqual(returns, [])

    def test_a_nan_between_two_reports_is_reported(self):
        run = mock.Mock()
        log = LossLog(run, "critic", "policy")
        for steps, policy_loss in enumerate([1.0, math.nan, 1.0], start=1):
            log.write({"steps": steps, "critic": 1.0, "policy": policy_loss})
        log.report()
        count, loss = run.updates.call_args[0]
        self.assertEqual(count, 3)
        self.assertTrue(math.isnan(loss))


class OwnTaskTest(unittest.TestCase):
    def test_actions_are_scaled_and_observations_joined(self):
        class Parts(gym.ObservationWrapper):
            def observation(self, seen):
                return {"angle": seen[:2].astype(np.float64), "speed": seen[2:]}

        pendulum = Parts(gym.make("Pendulum-v1"))
        pendulum.observation_space = gym.spaces.Dict(
            angle=gym.spaces.Box(-1, 1, (2,), np.float64), speed=gym.spaces.Box(-8, 8, (1,))
        )
        environment = prepared(pendulum)
        environment.reset()
        timestep = environment.step(np.array([0.5], np.float32))
        self.assertEqual(pendulum.unwrapped.last_u, 1.0)
        environment.observation_spec().validate(timestep.observation)
        self.assertEqual(timestep.observation.shape, (3,))

    def test_an_int_reward_becomes_a_float(self):
        rewards = play(prepared(PointMass(0)), to_the_centre)
        self.assertEqual({reward.dtype.name for reward in rewards}, {"float32"})

    def test_discrete_actions_are_refused(self):
        with self.assertRaisesRegex(ValueError, "vector of bounded real numbers"):
            prepared(gym.make("CartPole-v1"))


class MixtureCriticTest(unittest.TestCase):
    def test_the_loss_is_the_negative_log_likelihood_of_the_bellman_target(self):
        model = Model(acme.make_environment_spec(point_mass(0)), mogmpo.SHORT)
        key = jax.random.PRNGKey(0)

        def constant_critic(location, scale_before_softplus):
            shapes = jax.eval_shape(model.init, key)
            params = jax.tree_util.tree_map(lambda leaf: np.zeros(leaf.shape, "f"), shapes)
            params.critic["GaussianMixture/linear_1"]["b"][:] = location
            params.critic["GaussianMixture/linear_2"]["b"][:] = scale_before_softplus
            return params

        # The online critic says N(0, ln 2), and the target is all but certain of 5.
        online, target = constant_critic(0, 0), constant_critic(5, -30)
        batch, jitted = fixed_batch(POINT_MASS, size=1), jax.jit(model.loss)

        def loss(reward, discount):
            step = batch._replace(reward=np.float32([reward]), discount=np.float32([discount]))
            return float(jitted(online, target, step, key))

        # The policy's loss reads neither the reward nor the discount, so it cancels.
        for reward, discount, bellman_target in [(1, 0, 1), (1, 1, 5), (-1, 0.5, 1)]:
            expected = bellman_target**2 / (2 * math.log(2) ** 2)
            self.assertAlmostEqual((loss(reward, discount) - loss(0, 0)) / expected, 1, places=2)

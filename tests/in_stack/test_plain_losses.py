"""Each agent's loss against values worked out from its paper's equations."""

import math
import unittest

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose
from tensorflow_probability.substrates.jax import distributions as tfd

from smoke.plain_jax import apex, d4pg, mogmpo, qdagger, qrdqn
from smoke.plain_jax.acting import Transition

KEY = jax.random.PRNGKey(0)
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def transition(state_size, action, reward, discount):
    states = np.zeros((1, state_size), np.float32)
    return Transition(states, np.array([action]), *np.float32([[reward], [discount]]), states)


def blank(init, state_size):
    """Parameters that are all zero, as arrays that a test can write to."""
    shapes = jax.eval_shape(init, KEY, np.zeros((1, state_size), np.float32))
    return jax.tree_util.tree_map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes)


def constant(network, state_size, outputs):
    """Parameters with which the network's last layer gives `outputs` in every state."""
    params = blank(network.init, state_size)
    params["linear_2"]["b"][:] = np.ravel(outputs)
    return params


def assert_close(seen, expected):
    assert_allclose(seen, expected, rtol=1e-4, atol=1e-5)


class QrDqnTest(unittest.TestCase):
    def test_the_quantile_huber_loss(self):
        source = np.float32([[[9, 0], [9, 2]]])  # action 1 has the quantiles 0 and 2
        target = np.float32([[[-1, -9], [5, 6]]])  # action 0 has the better mean: targets 0.5, 3.5
        # At tau 1/4 the errors are 0.5 and 3.5; at tau 3/4 they are -1.5 and 1.5.
        expected = (0.25 * 0.125 + 0.25 * 3) / 2 + (0.25 * 1 + 0.75 * 1) / 2
        loss = jax.jit(qrdqn.quantile_loss)(source, target, transition(4, 1, 1, 0.5))
        assert_close(loss, [expected])

    def test_the_target_network_both_picks_and_values_the_next_action(self):
        online = constant(qrdqn.network, 4, [[1, 0]] * 16)
        target = constant(qrdqn.network, 4, [[0, 6]] * 16)
        # Every error is 1 + 0.5 * 6 - 1 = 3, and the sixteen midpoints add up to 8.
        loss = jax.jit(qrdqn.loss)(online, target, transition(4, 0, 1, 0.5), KEY)
        assert_close(loss, [8 * 2.5])


class ApeXTest(unittest.TestCase):
    def test_the_ladder_runs_from_epsilon_to_its_eighth_power(self):
        assert_allclose(apex.epsilon_ladder(8), 0.4 ** np.arange(1, 9), rtol=1e-5)

    def test_the_dueling_head_centres_the_advantages(self):
        assert_close(apex.dueling(np.array([[10.0]]), np.array([[1.0, 5.0]])), [[8, 12]])

    def test_the_loss_and_the_priority_come_from_the_double_q_error(self):
        online = constant(apex.network, 4, [6, 0, 2])  # Q is 5, 7
        target = constant(apex.network, 4, [6, 8, 0])  # Q is 10, 2
        batch = transition(4, 0, 1, 0.5)  # the error is 1 + 0.5 * 2 - 5
        assert_close(jax.jit(apex.loss)(online, target, batch, KEY), [4.5])
        assert_close(jax.jit(apex.priority)(online, target, batch), [3])


class D4pgTest(unittest.TestCase):
    def test_the_target_is_shifted_clipped_and_projected(self):
        predicted, target = np.log(np.float32([[[0.1, 0.3, 0.6]], [[0.2, 0.4, 0.4]]]))
        # The atoms move to 1.25, 1.75 and 2.25, which is clipped to 2.
        on_one, on_two = 0.2 * 0.75 + 0.4 * 0.25, 0.2 * 0.25 + 0.4 * 0.75 + 0.4
        batch = transition(2, 0, 1.25, 0.5)
        loss = jax.jit(d4pg.critic_loss)(np.float32([0, 1, 2]), predicted, target, batch)
        assert_close(loss, [-on_one * math.log(0.3) - on_two * math.log(0.6)])

    def test_the_policy_climbs_the_critics_mean_and_leaves_the_critic_alone(self):
        params = blank(d4pg.init, 2)
        critic = params["critic"]
        # The top atom's logit is the first action, by way of one hidden unit that holds it plus 1.
        critic["linear"]["w"][2, 0] = critic["linear"]["b"][0] = critic["linear_1"]["w"][0, 0] = 1
        critic["linear_2"]["w"][0, -1], critic["linear_2"]["b"][-1] = 1, -1
        atoms, states = np.linspace(0, 5, 21), np.zeros((1, 2))
        gradients = jax.jit(jax.grad(lambda p: d4pg.policy_loss(atoms, p, states).sum()))(params)
        # With uniform probabilities, dQ/dlogit = (atom - mean) / 21.
        assert_close(gradients["policy"]["linear_2"]["b"], [-(5 - 2.5) / 21, 0])
        self.assertFalse(any(map(np.any, jax.tree_util.tree_leaves(gradients["critic"]))))


class MogMpoTest(unittest.TestCase):
    def test_the_critic_loss_is_the_mixtures_log_likelihood(self):
        def loss(samples):
            weights = tfd.Categorical(probs=jnp.array([[0.25, 0.75]]))
            normals = tfd.Normal(jnp.array([[0.0, 2.0]]), jnp.array([[1.0, 2.0]]))
            mixture = tfd.MixtureSameFamily(weights, normals)
            return mogmpo.critic_loss(mixture, samples, transition(2, 0, 1, 0.5))

        # The samples -2 and 2 become the targets 0 and 2.
        at_zero, at_two = 0.25 + 0.375 * math.exp(-0.5), 0.25 * math.exp(-2) + 0.375
        expected = LOG_ROOT_TWO_PI - (math.log(at_zero) + math.log(at_two)) / 2
        assert_close(jax.jit(loss)(np.float32([[-2], [2]])), [expected])

    def test_the_e_step_the_m_step_and_the_duals(self):
        def loss(mean, stddev, duals):
            online = tfd.MultivariateNormalDiag(mean[None, None], stddev[None, None])
            target = tfd.MultivariateNormalDiag(jnp.zeros((1, 1)), jnp.ones((1, 1)))
            actions, values = jnp.array([[[-1.0]], [[1.0]]]), jnp.array([[0], [2 * math.log(3)]])
            return mogmpo.policy_loss(online, target, duals, actions, values)[0]

        multipliers = {"temperature": 2, "mean": 3, "stddev": 5}
        duals = {name: math.log(math.expm1(value)) for name, value in multipliers.items()}
        value, (by_mean, by_stddev, by_dual) = jax.jit(jax.value_and_grad(loss, (0, 1, 2)))(
            np.float32(1), np.float32(2), duals
        )

        # At temperature 2 the E-step gives the actions -1 and 1 the weights 1/4 and 3/4.
        weights_kl = 0.25 * math.log(0.5) + 0.75 * math.log(1.5)
        mean_kl, stddev_kl = 0.5, math.log(2) + 1 / 8 - 1 / 2
        fit = (0.25 * 2 + LOG_ROOT_TWO_PI) + (math.log(2) + 1 / 8 + LOG_ROOT_TWO_PI)
        temperature_dual = 2 * (0.1 + math.log((1 + 3) / 2))
        # Each penalty, alpha * KL, and its dual's loss, alpha * (bound - KL), sum to alpha * bound.
        assert_close(value, fit + temperature_dual + 3 * 0.05 + 5 * 0.001)
        assert_close(by_mean, (1 - 0.5) + 3 * 1)
        assert_close(by_stddev, (1 + 5) * (1 / 2 - 1 / 8))
        slack = {"temperature": 0.1 - weights_kl, "mean": 0.05 - mean_kl}
        slack["stddev"] = 0.001 - stddev_kl
        for name, multiplier in multipliers.items():
            softplus_slope = 1 - math.exp(-multiplier)
            assert_close(by_dual[name], slack[name] * softplus_slope)


class QDaggerTest(unittest.TestCase):
    def test_the_loss_is_the_td_loss_plus_the_weighted_distillation(self):
        def policy_of(*odds):
            return constant(qdagger.network, 1, 0.1 * np.log(odds))

        student, teacher = policy_of(1, 11, *[1] * 8), policy_of(1, 1, 31, *[1] * 7)
        target = constant(qdagger.network, 1, [0] * 9 + [4])
        td_loss = (1 + 0.5 * 4 - 0) - 0.5  # Huber's, past its bend
        cross_entropy = -(1 / 40) * math.log(11 / 20) - (39 / 40) * math.log(1 / 20)
        batch = transition(1, 0, 1, 0.5)
        for weight in (0.0, 0.25):
            loss = jax.jit(qdagger.loss)(student, target, batch, KEY, teacher, weight)
            assert_close(loss, [td_loss + weight * cross_entropy])

    def test_the_weight_holds_offline_and_falls_towards_zero_online(self):
        weights = [qdagger.distillation_weight(student_round) for student_round in range(16)]
        assert_close(weights, [1] * 8 + [ninths / 9 for ninths in range(8, 0, -1)])

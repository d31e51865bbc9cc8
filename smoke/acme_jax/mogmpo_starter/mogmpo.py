"""MPO with a mixture-of-Gaussians critic (Shahriari et al., 2022). train.py shows how to use it.

Acme 0.4.0 has the MPO loss and both heads for JAX, but no agent. This one is made from those
parts, TensorFlow Probability's distributions, Acme's actor and a real Reverb server.
"""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import acme
import dm_env
import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax
import tree
from acme import wrappers
from acme.agents import agent, replay
from acme.agents.jax import actor_core, actors
from acme.jax import networks, utils, variable_utils
from acme.jax.losses import mpo
from acme.utils import loggers

ACTION_SAMPLES = 10


class Settings(NamedTuple):
    discount: float = 0.98
    reward_scale: float = 0.1
    policy_width: int = 128
    critic_width: int = 128
    policy_rate: float = 5e-4
    critic_rate: float = 1e-3
    dual_rate: float = 1e-2
    mean_bound: float = 0.01  # on the KL divergence from the target policy
    stddev_bound: float = 1e-5
    batch_size: int = 128
    steps_before_learning: int = 300
    steps_per_update: int = 2
    target_period: int = 50
    n_step: int = 3


class Params(NamedTuple):
    policy: Any
    critic: Any
    duals: Any


class State(NamedTuple):
    params: Params
    target: Params
    optimizer: Any
    key: Any
    steps: Any


class Model:
    """The policy, the critic, and the loss that trains both."""

    def __init__(self, spec: acme.specs.EnvironmentSpec, settings: Settings) -> None:
        def policy(observation: Any) -> Any:
            widths = [settings.policy_width] * 2
            features = networks.LayerNormMLP(widths, activate_final=True)(observation)
            # The head starts near zero, so the untrained policy hardly moves, whatever the seed.
            head = networks.MultivariateNormalDiagHead(spec.actions.shape[0], init_scale=0.5)
            return head(features)

        def critic(observation: Any, action: Any) -> Any:
            inputs = jnp.concatenate([observation, jnp.clip(action, -1, 1)], axis=-1)
            widths = [settings.critic_width] * 2
            features = networks.LayerNormMLP(widths, activate_final=True)(inputs)
            return networks.GaussianMixture(1, num_components=3, multivariate=False)(features)

        self._spec, self.settings = spec, settings
        self._policy_loss = mpo.MPO(
            epsilon=0.1,
            epsilon_mean=settings.mean_bound,
            epsilon_stddev=settings.stddev_bound,
            init_log_temperature=-1.0,
            init_log_alpha_mean=0.0,
            init_log_alpha_stddev=10.0,
        )
        self.policy = hk.without_apply_rng(hk.transform(policy))
        self.critic = hk.without_apply_rng(hk.transform(critic))

    def init(self, key: Any) -> Params:
        policy_key, critic_key = jax.random.split(key)
        observation, action = utils.add_batch_dim(
            utils.zeros_like((self._spec.observations, self._spec.actions))
        )
        return Params(
            self.policy.init(policy_key, observation),
            self.critic.init(critic_key, observation, action),
            self._policy_loss.init_params(action.shape[-1]),
        )

    def loss(self, params: Params, target: Params, batch: acme.types.Transition, key: Any) -> Any:
        action_key, return_key = jax.random.split(key)
        o_t = batch.next_observation
        target_policy = self.policy.apply(target.policy, o_t)
        a_t = target_policy.sample(ACTION_SAMPLES, seed=action_key)  # [samples, batch, action]
        z_t = self.critic.apply(
            target.critic, jnp.tile(o_t, (ACTION_SAMPLES, 1)), jnp.concatenate(a_t)
        )

        # The critic maximises the likelihood of samples from the Bellman target.
        returns_t = z_t.sample(seed=return_key).reshape(ACTION_SAMPLES, -1)
        rewards = self.settings.reward_scale * batch.reward
        returns_tm1 = rewards + self.settings.discount * batch.discount * returns_t
        z_tm1 = self.critic.apply(params.critic, batch.observation, batch.action)
        critic_loss = -z_tm1.log_prob(returns_tm1[..., None]).mean()

        q_t = z_t.mean().reshape(ACTION_SAMPLES, -1)
        policy = self.policy.apply(params.policy, o_t)
        policy_loss, _ = self._policy_loss(params.duals, policy, target_policy, a_t, q_t)
        return critic_loss + policy_loss.mean()


class Learner(acme.Learner):
    def __init__(
        self, model: Model, samples: Iterator[Any], seed: int, logger: loggers.Logger
    ) -> None:
        settings = model.settings
        rates = Params(
            policy=settings.policy_rate, critic=settings.critic_rate, duals=settings.dual_rate
        )
        optimizer = optax.multi_transform(
            {name: optax.adam(rate) for name, rate in rates._asdict().items()},
            Params(*Params._fields),
        )

        def update(state: State, batch: acme.types.Transition) -> tuple[State, Any]:
            key, loss_key = jax.random.split(state.key)
            loss, gradients = jax.value_and_grad(model.loss)(
                state.params, state.target, batch, loss_key
            )
            changes, optimizer_state = optimizer.update(gradients, state.optimizer)
            params = optax.apply_updates(state.params, changes)
            steps = state.steps + 1
            target = optax.periodic_update(params, state.target, steps, settings.target_period)
            return State(params, target, optimizer_state, key, steps), loss

        key, params_key = jax.random.split(jax.random.PRNGKey(seed))
        # Not jitted, as in Acme's learners: an old TFP takes a new jax's tracers, not its arrays.
        params = model.init(params_key)
        self.state = State(params, params, jax.jit(optimizer.init)(params), key, jnp.int32(0))
        self._update = jax.jit(update)
        self._samples = samples
        self._logger = logger

    def step(self) -> None:
        self.state, loss = self._update(self.state, next(self._samples).data)
        self._logger.write({"steps": int(self.state.steps), "loss": loss})

    def get_variables(self, names: list[str]) -> list[Any]:
        return [self.state.params.policy]


class MoGMPO(agent.Agent):
    """Acts and learns in one process. `spec` is that of an environment from `prepared`."""

    def __init__(
        self,
        spec: acme.specs.EnvironmentSpec,
        settings: Settings = Settings(),  # noqa: B008
        seed: int = 0,
        logger: loggers.Logger | None = None,
    ) -> None:
        self.model, self._seed = Model(spec, settings), seed
        self.replay = replay.make_reverb_prioritized_nstep_replay(
            spec,
            n_step=settings.n_step,
            batch_size=settings.batch_size,
            discount=settings.discount,
            prefetch_size=1,
        )
        samples = self.replay.data_iterator
        self.learner = Learner(self.model, samples, seed, logger or loggers.NoOpLogger())
        super().__init__(
            self.make_actor(self.replay.adder),
            self.learner,
            min_observations=settings.steps_before_learning,
            observations_per_step=settings.steps_per_update,
        )

    def make_actor(self, adder: Any = None) -> acme.Actor:
        """It explores if it has an adder to write to. Its `update` takes the latest policy."""

        def act(params: Any, key: Any, observation: Any) -> Any:
            distribution = self.model.policy.apply(params, observation)
            return distribution.mean() if adder is None else distribution.sample(seed=key)

        return actors.GenericActor(
            actor_core.batched_feed_forward_to_actor_core(act),
            jax.random.PRNGKey(self._seed),
            variable_utils.VariableClient(self.learner, "policy", device="cpu"),
            adder,
        )


class _Vectors(wrappers.EnvironmentWrapper):
    """Makes an observation one vector, and a reward a float, which Reverb insists on."""

    def reset(self) -> dm_env.TimeStep:
        timestep = self.environment.reset()
        return timestep._replace(observation=self._joined(timestep.observation))

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self.environment.step(action)
        reward = None if timestep.first() else np.asarray(timestep.reward, self.reward_spec().dtype)
        return timestep._replace(observation=self._joined(timestep.observation), reward=reward)

    def observation_spec(self) -> acme.specs.Array:
        parts = tree.map_structure(
            lambda x: x.generate_value(), self.environment.observation_spec()
        )
        return acme.specs.Array(self._joined(parts).shape, np.float32)

    @staticmethod
    def _joined(observation: Any) -> Any:
        return np.concatenate([np.ravel(x) for x in tree.flatten(observation)]).astype(np.float32)


def prepared(environment: Any) -> dm_env.Environment:
    """A gym or dm_env environment as the agent needs it: in float32, with actions from -1 to 1."""
    if not isinstance(environment, dm_env.Environment):
        environment = wrappers.GymWrapper(environment)
    actions = environment.action_spec()
    is_bounded = isinstance(actions, acme.specs.BoundedArray) and all(
        np.isfinite(bound).all() for bound in (actions.minimum, actions.maximum)
    )
    if not is_bounded or len(actions.shape) != 1 or not np.issubdtype(actions.dtype, np.floating):
        raise ValueError(f"an action must be a vector of bounded real numbers, and is {actions}")
    environment = wrappers.CanonicalSpecWrapper(_Vectors(environment), clip=True)
    return wrappers.SinglePrecisionWrapper(environment)

"""MPO with a mixture-of-Gaussians critic (Shahriari et al., 2022).

Acme 0.4.0 has the MPO loss and both heads for JAX, but no agent. This one is made from those
parts, TensorFlow Probability's distributions, Acme's actor and a real Reverb server.
"""

from __future__ import annotations

import argparse
from typing import Any, Iterator, NamedTuple

import acme
import haiku as hk
import jax
import jax.numpy as jnp
import optax
from acme.agents import agent, replay
from acme.agents.jax import actor_core, actors
from acme.jax import networks, utils, variable_utils
from acme.jax.losses import mpo

from smoke.acme_tasks import HALF_CHEETAH, HALF_CHEETAH_LONG, POINT_MASS
from smoke.acme_training import Evaluator, LossLog, close_writer, fixed_batch, train
from smoke.events import Run
from smoke.jax_device import compile_quickly, report_agreement, report_parameters

ACTION_SAMPLES = 10


class Settings(NamedTuple):
    discount: float = 0.8
    reward_scale: float = 1.0
    policy_width: int = 32
    critic_width: int = 64
    policy_rate: float = 2e-3
    critic_rate: float = 3e-3
    mean_bound: float = 0.05  # on the KL divergence from the target policy
    stddev_bound: float = 1e-4
    batch_size: int = 32
    steps_per_update: int = 2
    target_period: int = 20
    n_step: int = 2


SHORT = Settings()
LONG = Settings(
    discount=0.98,
    reward_scale=0.1,
    policy_width=128,
    critic_width=128,
    policy_rate=5e-4,
    critic_rate=1e-3,
    mean_bound=0.01,
    stddev_bound=1e-5,
    batch_size=128,
    steps_per_update=2,
    target_period=50,
    n_step=3,
)
TASKS = {
    "point-mass": (POINT_MASS, SHORT),
    "half-cheetah": (HALF_CHEETAH, SHORT),
    "half-cheetah-long": (HALF_CHEETAH_LONG, LONG),
}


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
    def __init__(self, run: Run, model: Model, samples: Iterator[Any], log: LossLog) -> None:
        settings = model.settings
        rates = Params(policy=settings.policy_rate, critic=settings.critic_rate, duals=1e-2)
        optimizer = optax.multi_transform(
            {name: optax.adam(run.learning_rate(rate)) for name, rate in rates._asdict().items()},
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

        key, params_key = jax.random.split(jax.random.PRNGKey(run.seed))
        # Not jitted, as in Acme's learners: an old TFP takes a new jax's tracers, not its arrays.
        params = model.init(params_key)
        self.state = State(params, params, jax.jit(optimizer.init)(params), key, jnp.int32(0))
        self._update = jax.jit(update)
        self._samples = samples
        self._log = log

    def step(self) -> None:
        self.state, loss = self._update(self.state, next(self._samples).data)
        self._log.write({"steps": int(self.state.steps), "loss": loss})

    def get_variables(self, names: list[str]) -> list[Any]:
        return [self.state.params.policy]


def make_actor(run: Run, model: Model, learner: Learner, adder: Any = None) -> acme.Actor:
    """An actor explores if it has an adder to write to."""

    def act(params: Any, key: Any, observation: Any) -> Any:
        distribution = model.policy.apply(params, observation)
        return distribution.mean() if adder is None else distribution.sample(seed=key)

    return actors.GenericActor(
        actor_core.batched_feed_forward_to_actor_core(act),
        jax.random.PRNGKey(run.seed),
        variable_utils.VariableClient(learner, "policy", device="cpu"),
        adder,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", choices=TASKS, default="point-mass")
    task, settings = TASKS[parser.parse_args().task]
    run = Run(task.threshold)
    if settings is SHORT:
        compile_quickly(run)

    spec = acme.make_environment_spec(task.make(run.seed))
    model = Model(spec, settings)
    memory = replay.make_reverb_prioritized_nstep_replay(
        spec,
        n_step=settings.n_step,
        batch_size=settings.batch_size,
        discount=settings.discount,
        prefetch_size=1,
    )
    log = LossLog(run, "loss")
    learner = Learner(run, model, memory.data_iterator, log)
    actor = make_actor(run, model, learner, memory.adder)
    mogmpo = agent.Agent(
        actor, learner, min_observations=300, observations_per_step=settings.steps_per_update
    )

    report_parameters(run, learner.state.params)
    train(run, task, mogmpo, log, Evaluator(run, task, make_actor(run, model, learner)))
    params, target, _, key, _ = learner.state
    report_parameters(run, params)
    report_agreement(run, model.loss, params, target, fixed_batch(task), key)
    close_writer(memory.adder)


if __name__ == "__main__":
    main()

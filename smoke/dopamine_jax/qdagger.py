"""QDagger on Dopamine's JAX DQN: a teacher, then a student that learns offline and online.

Agarwal et al. (2022), "Reincarnating Reinforcement Learning", section 4.1.
The settings are in qdagger.gin.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gin
import jax
import jax.numpy as jnp
import numpy as np
import optax
from dopamine.jax import losses
from dopamine.jax.agents.dqn import dqn_agent

from smoke.dopamine_jax.combination_lock import KEYS, LENGTH, CombinationLock
from smoke.events import Run
from smoke.jax_device import report_agreement, report_parameters

THRESHOLD = 18
SPACES: dict[str, Any] = {
    "num_actions": KEYS,
    "observation_shape": (LENGTH,),
    "observation_dtype": np.float32,
}


@gin.configurable
class QDaggerAgent(dqn_agent.JaxDQNAgent):
    """DQN whose loss also pulls its policy towards a teacher's, by `distillation_weight`."""

    online_params: Any
    optimizer_state: Any

    def __init__(self, temperature: float = gin.REQUIRED, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = temperature
        self.teacher: Any = None
        self.distillation_weight = 1.0
        self.updates = 0
        self.recent_losses: list[float] = []
        self._update = jax.jit(self._descend)

    def set_learning_rate(self, rate: float) -> None:
        self.optimizer_state.hyperparams["learning_rate"] = jnp.float32(rate)

    def sample(self) -> dict[str, Any]:
        self._sample_from_replay_buffer()
        return dict(self.replay_elements)

    def loss(self, params: Any, target_params: Any, batch: dict[str, Any], weight: float) -> Any:
        q_tm1 = q_values(self.network_def, params, batch["state"])
        target = dqn_agent.target_q(
            lambda state: self.network_def.apply(target_params, state),
            batch["next_state"],
            batch["reward"],
            batch["terminal"],
            self.cumulative_gamma,
        )
        chosen = q_tm1[jnp.arange(len(q_tm1)), batch["action"]]
        td_loss = losses.huber_loss(target, chosen).mean()
        if self.teacher is None:
            return td_loss
        teacher_q = q_values(self.teacher.network_def, self.teacher.online_params, batch["state"])
        cross_entropy = jax.vmap(losses.softmax_cross_entropy_loss_with_logits)(
            jax.nn.softmax(teacher_q / self.temperature), q_tm1 / self.temperature
        )
        return td_loss + weight * cross_entropy.mean()

    def learn(self) -> None:
        """One update, on a batch from the replay buffer."""
        self.online_params, self.optimizer_state, loss = self._update(
            self.online_params,
            self.optimizer_state,
            self.target_network_params,
            self.sample(),
            self.distillation_weight,
        )
        self.updates += 1
        self.recent_losses.append(float(loss))
        if self.updates % (self.target_update_period // self.update_period) == 0:
            self._sync_weights()

    def _descend(self, params: Any, optimizer_state: Any, *loss_arguments: Any) -> Any:
        loss, gradients = jax.value_and_grad(self.loss)(params, *loss_arguments)
        updates, optimizer_state = self.optimizer.update(gradients, optimizer_state)
        return optax.apply_updates(params, updates), optimizer_state, loss

    def _build_networks_and_optimizer(self) -> None:
        super()._build_networks_and_optimizer()
        # The rate lives in the optimiser's state, where each phase sets its own.
        self.optimizer = optax.inject_hyperparams(optax.adam)(learning_rate=0.0)
        self.optimizer_state = self.optimizer.init(self.online_params)

    def _train_step(self) -> None:
        if self.training_steps % self.update_period == 0:
            self.learn()
        self.training_steps += 1


def q_values(network: Any, params: Any, states: Any) -> Any:
    return jax.vmap(lambda state: network.apply(params, state).q_values)(states)


def play(agent: Any, lock: CombinationLock, *, training: bool) -> float:
    """One episode's return. Unless it trains, the agent is greedy, so one episode is exact."""
    agent.eval_mode = not training
    total = 0.0
    key = agent.begin_episode(lock.reset())
    while True:
        observation, reward, over = lock.step(key)
        total += reward
        if over:
            agent.end_episode(reward)
            return total
        key = agent.step(reward, observation)


def report_progress(run: Run, student: QDaggerAgent, lock: CombinationLock) -> None:
    run.updates(student.updates, np.mean(student.recent_losses))
    student.recent_losses.clear()
    run.evaluation(play(student, lock, training=False))


@gin.configurable
def train_teacher(run: Run, lock: CombinationLock, max_steps: int = gin.REQUIRED) -> Any:
    with gin.config_scope("teacher"):
        teacher = dqn_agent.JaxDQNAgent(seed=run.seed, **SPACES)
    while play(teacher, lock, training=False) < LENGTH and teacher.training_steps < max_steps:
        play(teacher, lock, training=True)
        run.steps(teacher.training_steps)
    print(f"The teacher took {teacher.training_steps} steps.")
    return teacher


@gin.configurable
def collect(student: QDaggerAgent, lock: CombinationLock, steps: int = gin.REQUIRED) -> None:
    """Fill the student's replay buffer with its teacher's play or, with none, random play."""
    student.eval_mode = False
    observation = lock.reset()
    for _ in range(steps):
        if student.teacher is None:
            key = np.random.randint(KEYS)
        else:
            student.teacher.eval_mode = True
            key = student.teacher.begin_episode(observation)
        following, reward, over = lock.step(key)
        student._store_transition(observation, key, reward, over)
        observation = lock.reset() if over else following


@gin.configurable
def learn_offline(
    run: Run,
    student: QDaggerAgent,
    lock: CombinationLock,
    updates: int = gin.REQUIRED,
    learning_rate: float = gin.REQUIRED,
) -> None:
    student.set_learning_rate(run.learning_rate(learning_rate))
    for update in range(1, updates + 1):
        student.learn()
        if update % 10 == 0:
            report_progress(run, student, lock)


@gin.configurable
def learn_online(
    run: Run,
    student: QDaggerAgent,
    lock: CombinationLock,
    steps: int = gin.REQUIRED,
    learning_rate: float = gin.REQUIRED,
) -> None:
    """The student plays for itself, while the teacher's weight falls to zero."""
    student.set_learning_rate(run.learning_rate(learning_rate))
    while student.training_steps < steps:
        student.distillation_weight = 1 - student.training_steps / steps
        play(student, lock, training=True)
        if student.recent_losses:
            report_progress(run, student, lock)


def main() -> None:
    run = Run(THRESHOLD)
    gin.parse_config_file(str(Path(__file__).with_suffix(".gin")))
    np.random.seed(run.seed)  # Dopamine's replay buffer draws from numpy's global generator
    lock = CombinationLock(run.seed)
    with gin.config_scope("student"):
        student = QDaggerAgent(seed=run.seed + 1, **SPACES)
    report_parameters(run, student.online_params)
    run.evaluation(play(student, lock, training=False))

    if run.control != "no-teacher":
        student.teacher = train_teacher(run, lock)
    collect(student, lock)
    learn_offline(run, student, lock)
    learn_online(run, student, lock)

    report_parameters(run, student.online_params)
    run.evaluation(play(student, lock, training=False))
    batch = student.sample()
    report_agreement(
        run, student.loss, student.online_params, student.target_network_params, batch, 1.0
    )


if __name__ == "__main__":
    main()

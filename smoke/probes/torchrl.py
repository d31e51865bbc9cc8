"""Train DQN on CartPole for a few updates with TorchRL's trainer, and save and load it."""

import io

import torch
from torchrl import collectors
from torchrl.data import LazyTensorStorage, TensorDictReplayBuffer
from torchrl.envs.libs.gym import GymEnv
from torchrl.modules import QValueActor
from torchrl.objectives import DQNLoss
from torchrl.trainers import ReplayBufferTrainer, Trainer

torch.set_num_threads(1)
environment = GymEnv("CartPole-v1")
layers = torch.nn.Linear(4, 2), torch.nn.Linear(4, 2)
actor, restored = (
    QValueActor(layer, in_keys=["observation"], spec=environment.action_spec) for layer in layers
)
first = layers[0].weight.detach().clone()
loss = DQNLoss(actor, delay_value=False, action_space="one_hot")
collector = getattr(collectors, "Collector", None) or collectors.SyncDataCollector
trainer = Trainer(
    collector=collector(environment, actor, frames_per_batch=32, total_frames=64),
    total_frames=64,
    frame_skip=1,
    optim_steps_per_batch=2,
    loss_module=loss,
    optimizer=torch.optim.Adam(loss.parameters()),
    progress_bar=False,
)
memory = TensorDictReplayBuffer(storage=LazyTensorStorage(64), batch_size=8)
ReplayBufferTrainer(memory, batch_size=8, flatten_tensordicts=False).register(trainer)
trainer.train()
assert not torch.equal(first, layers[0].weight)

saved = io.BytesIO()
torch.save(actor.state_dict(), saved)
restored.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
assert torch.equal(layers[0].weight, layers[1].weight)
environment.rollout(3, restored)

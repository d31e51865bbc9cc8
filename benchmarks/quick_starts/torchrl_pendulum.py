import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import GymEnv, StepCounter, TransformedEnv
from torchrl.modules import MLP, ValueOperator
from torchrl.objectives import DDPGLoss, SoftUpdate

env = TransformedEnv(GymEnv("Pendulum-v1"), StepCounter(max_steps=50))
actor = TensorDictModule(MLP(3, 1, num_cells=[16]), in_keys=["observation"], out_keys=["action"])
critic = ValueOperator(MLP(4, 1, num_cells=[16]), in_keys=["observation", "action"])
loss = DDPGLoss(actor_network=actor, value_network=critic)
optimizer, updater = torch.optim.Adam(loss.parameters()), SoftUpdate(loss, eps=0.99)
for _ in range(3):
    with torch.no_grad():
        rollout = env.rollout(50, actor)
    losses = loss(rollout)
    (losses["loss_actor"] + losses["loss_value"]).backward()
    optimizer.step()
    optimizer.zero_grad()
    updater.step()

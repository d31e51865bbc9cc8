"""Walk to the goal of an empty room, and step DoorKey and a BabyAI level as pictures."""

import gymnasium
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

RIGHT, FORWARD = 1, 2

room = gymnasium.make("MiniGrid-Empty-5x5-v0")
room.reset(seed=0)
for action in (FORWARD, FORWARD, RIGHT, FORWARD, FORWARD):
    _, reward, terminated, _, _ = room.step(action)
assert terminated and reward > 0.9

babyai = [
    task for task in gymnasium.envs.registry if task == "BabyAI-GoToRedBall-v0"
]  # from 2.1 on
for task in ["MiniGrid-DoorKey-5x5-v0", *babyai]:
    environment = ImgObsWrapper(RGBImgPartialObsWrapper(gymnasium.make(task)))
    environment.reset(seed=0)
    assert environment.step(RIGHT)[0].shape == (56, 56, 3)

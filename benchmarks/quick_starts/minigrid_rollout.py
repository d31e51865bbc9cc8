import gymnasium
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

env = ImgObsWrapper(RGBImgPartialObsWrapper(gymnasium.make("MiniGrid-DoorKey-8x8-v0")))
env.reset(seed=42)
for _ in range(50):
    env.step(env.action_space.sample())

import gymnasium
import gymnasium_robotics  # noqa: F401
from sb3_contrib import TQC
from stable_baselines3 import HerReplayBuffer

env = gymnasium.make(max(name for name in gymnasium.registry if name.startswith("FetchReach-")))
small = {"buffer_size": 1000, "batch_size": 16, "learning_starts": 110}
TQC("MultiInputPolicy", env, replay_buffer_class=HerReplayBuffer, **small).learn(120)

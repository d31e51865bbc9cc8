import gymnasium
import highway_env  # noqa: F401
from stable_baselines3 import DQN

model = DQN("MlpPolicy", gymnasium.make("highway-fast-v0"), buffer_size=100, learning_starts=10)
model.learn(30).save("highway")

import gym

env = gym.wrappers.FrameStack(gym.make("ALE/Tetris-v5"), 4)
env.reset()
for _ in range(200):
    if env.step(env.action_space.sample())[2]:
        env.reset()

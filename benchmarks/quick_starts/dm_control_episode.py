import numpy as np
from dm_control import suite

env = suite.load(domain_name="hopper", task_name="stand")
spec, time_step, random = env.action_spec(), env.reset(), np.random.default_rng(0)
while not time_step.last():
    time_step = env.step(random.uniform(spec.minimum, spec.maximum))
print(time_step.reward, time_step.observation)

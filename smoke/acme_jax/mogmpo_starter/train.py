"""Put your own gym or dm_env environment here, and keep mogmpo.py beside this file."""

import acme
import gym
from mogmpo import MoGMPO, prepared

environment = prepared(gym.make("Pendulum-v1"))
agent = MoGMPO(acme.make_environment_spec(environment), seed=0)
logger = acme.utils.loggers.TerminalLogger(print_fn=print)
acme.EnvironmentLoop(environment, agent, logger=logger).run(num_steps=12_000)

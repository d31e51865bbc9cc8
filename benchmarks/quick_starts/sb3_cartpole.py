from stable_baselines3 import A2C
from stable_baselines3.common.evaluation import evaluate_policy

model = A2C("MlpPolicy", "CartPole-v1", verbose=1).learn(total_timesteps=500)
print(evaluate_policy(model, model.get_env(), n_eval_episodes=2))

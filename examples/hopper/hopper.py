"""A linear policy for Hopper-v4: `train` writes policy.json, and `play SEED` prints its return.

It learns by Augmented Random Search (Mania, Guy and Recht 2018, "V2-t"), in a few minutes.
"""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np

POLICY = Path(__file__).with_name("policy.json")
STEPS, DIRECTIONS, BEST, NOISE, RATE = 700_000, 8, 4, 0.025, 0.02
EPISODES = 3

env = gymnasium.make("Hopper-v4")


def episode(weights, mean, deviation, seed):
    """Its return, and the observations on the way."""
    observation, seen, total, ends = env.reset(seed=seed)[0], [], 0.0, [False]
    while not any(ends):
        seen.append(observation)
        action = np.clip(weights @ ((observation - mean) / deviation), -1, 1)
        observation, reward, *ends, _ = env.step(action)
        total += reward
    return total, seen


def train():
    random, weights = np.random.default_rng(0), np.zeros((3, 11))
    mean, deviation, sums, steps = np.zeros(11), np.ones(11), np.zeros((2, 11)), 0
    while steps < STEPS:
        directions, scores = random.normal(size=(DIRECTIONS, 3, 11)), np.zeros((DIRECTIONS, 2))
        for number, side in np.ndindex(DIRECTIONS, 2):
            tried = weights + NOISE * directions[number] * (1, -1)[side]
            total, seen = episode(tried, mean, deviation, int(random.integers(10**6, 10**9)))
            scores[number, side] = total - len(seen)  # or it learns only to stand still
            sums += np.sum(seen, 0), np.sum(np.square(seen), 0)
            steps += len(seen)
        best = np.argsort(scores.max(1))[-BEST:]
        gains = (scores[best, 0] - scores[best, 1]) / scores[best].std()
        weights += RATE * np.tensordot(gains, directions[best], 1) / BEST
        mean = sums[0] / steps
        deviation = np.sqrt(sums[1] / steps - mean**2)
        print(f"{steps} steps: {scores.mean():.0f} without the reward for staying up", flush=True)
    learned = {"weights": weights, "mean": mean, "deviation": deviation}
    POLICY.write_text(json.dumps({name: x.round(5).tolist() for name, x in learned.items()}) + "\n")


def play(seed):
    learned = {name: np.array(x) for name, x in json.loads(POLICY.read_text()).items()}
    returns = [episode(**learned, seed=seed * EPISODES + n)[0] for n in range(EPISODES)]
    print(f"return: {np.mean(returns)}")


if __name__ == "__main__":
    train() if sys.argv[1] == "train" else play(int(sys.argv[2]))

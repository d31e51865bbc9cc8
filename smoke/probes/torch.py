"""Fit a line to NumPy arrays with Adam, save and load it, and give its answer back to NumPy."""

import io

import numpy as np
import torch

torch.set_num_threads(1)
inputs = np.linspace(-1, 1, 8, dtype=np.float32)[:, None]
line, restored = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
optimizer = torch.optim.Adam(line.parameters(), lr=0.1)
for _ in range(200):
    optimizer.zero_grad()
    ((line(torch.from_numpy(inputs)) - torch.as_tensor(2 * inputs)) ** 2).mean().backward()
    optimizer.step()

saved = io.BytesIO()
torch.save(line.state_dict(), saved)
restored.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
np.testing.assert_allclose(restored(torch.tensor(inputs)).detach().numpy(), 2 * inputs, atol=0.01)

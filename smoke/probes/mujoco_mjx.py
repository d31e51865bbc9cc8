"""Put a model on the device, let its ball fall for some steps, and bring the state back."""

import os

os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # compiling takes longer than these steps

import jax
import mujoco
import numpy as np
from mujoco import mjx

model = mujoco.MjModel.from_xml_string("""
<mujoco>
  <option iterations="1" ls_iterations="4"/>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.101"><joint type="slide" axis="0 0 1"/><geom size="0.1"/></body>
  </worldbody>
</mujoco>
""")
expected = mujoco.MjData(model)
if hasattr(mjx, "put_model"):
    on_device, state = mjx.put_model(model), mjx.put_data(model, expected)
else:  # before 3.1
    on_device, state = mjx.device_put(model), mjx.device_put(expected)
step = jax.jit(mjx.step)
for _ in range(5):
    state = step(on_device, state)
    mujoco.mj_step(model, expected)
if hasattr(mjx, "get_data"):
    state = mjx.get_data(model, state)
np.testing.assert_allclose(state.qpos, expected.qpos, rtol=0.01)

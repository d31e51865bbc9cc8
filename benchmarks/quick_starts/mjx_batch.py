from typing import Any

import jax
import mujoco
from mujoco import mjx

BALL = '<mujoco><worldbody><body><freejoint/><geom size=".15"/></body></worldbody></mujoco>'
model = mjx.put_model(mujoco.MjModel.from_xml_string(BALL))


def throw(speed: Any) -> Any:
    data = mjx.make_data(model)
    return mjx.step(model, data.replace(qvel=data.qvel.at[0].set(speed))).qpos[0]


print(jax.jit(jax.vmap(throw))(jax.numpy.arange(0.0, 1.0, 0.25)))

"""Where an RLlib policy's variables live, and whether that device agrees with the CPU.

RLlib's `tf` framework runs a TensorFlow 1 graph. Its variables name no device: the session
places them, so only the session can tell.
"""

from __future__ import annotations

from typing import Any

import tensorflow.compat.v1 as tf

from smoke.events import Run


def report_parameters(run: Run, policy: Any) -> None:
    variables = policy.model.trainable_variables()
    metadata = tf.RunMetadata()
    values = policy.get_session().run(
        variables, options=tf.RunOptions(output_partition_graphs=True), run_metadata=metadata
    )
    placed = {node.name: node.device for graph in metadata.partition_graphs for node in graph.node}
    kinds = (tf.DeviceSpec.from_string(placed[each.op.name]).device_type for each in variables)
    run.parameters(values, ("cuda" if kind == "GPU" else kind.lower() for kind in kinds))


def report_agreement(run: Run, policy: Any, batch: Any) -> None:
    """Run the policy's own loss and gradients again, in a session that has no GPU."""
    session = policy.get_session()
    fetches = (policy._losses[0], policy._grads)
    feed = policy._get_loss_inputs_dict(batch, shuffle=False)
    variables = policy.model.variables() + policy.target_model.variables()
    # A GPU's default precision rounds matrix products to ten bits.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    no_gpu = tf.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
    with tf.Session(graph=session.graph, config=no_gpu) as cpu_session:
        for variable, value in zip(variables, session.run(variables)):
            variable.load(value, cpu_session)
        run.agreement(session.run(fetches, feed), cpu_session.run(fetches, feed))

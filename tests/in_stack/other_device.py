"""Run a JAX smoke as on a GPU, with the CPU standing in for a device that rounds differently."""

from unittest import mock

import jax
import numpy as np

from smoke import jax_device
from smoke.events import Run

TOLERANCE = 1e-3  # the judge's
ROUNDING = 2.0**-22  # two units in float32's last place
BFLOAT16 = 2.0**-8
INEXACT = {"div", "dot_general", "exp", "log", "log1p", "reduce_sum", "rsqrt", "sqrt", "tanh"}


class AgreementRun(Run):
    def __init__(self):
        super().__init__(threshold=None)
        self.device = "cuda"

    def _emit(self, event, **fields):
        self.fields = fields


def with_errors(loss, size):
    """`loss`, with a relative error of about `size` in the result of each inexact operation."""
    random = np.random.RandomState(0)

    def inexact_loss(*arguments):
        with jax.disable_jit():  # so that the operations of inner functions are seen too
            traced = jax.make_jaxpr(loss)(*arguments)
        program = traced.jaxpr
        values = dict(zip(program.constvars, traced.consts))
        values.update(zip(program.invars, jax.tree_util.tree_leaves(arguments)))
        for step in program.eqns:
            alone = program.replace(
                constvars=[],
                invars=list(dict.fromkeys(v for v in step.invars if not hasattr(v, "val"))),
                outvars=step.outvars,
                eqns=[step],
            )
            results = jax.core.eval_jaxpr(alone, [], *(values[v] for v in alone.invars))
            for variable, result in zip(step.outvars, results):
                if step.primitive.name in INEXACT and result.dtype == np.float32:
                    # Added: XLA may fuse a last product in one use and not in another, and the
                    # gradient of a maximum then finds no element that equals it.
                    result += result * np.float32(size * random.uniform(-1, 1, result.shape))
                values[variable] = result
        return values[program.outvars[0]]

    return inexact_loss


def disagreement(size, loss, *arguments):
    """The greater of the two errors that are reported, if the device makes errors of `size`."""
    losses = iter([with_errors(loss, size), loss])  # each device traces the loss once
    run = AgreementRun()
    jax_device.report_agreement(run, lambda *inputs: next(losses)(*inputs), *arguments)
    return np.max([float(run.fields["loss_error"]), float(run.fields["gradient_error"])])


def compared_by(main, module, control):
    """The loss and arguments that the smoke `main` hands to `report_agreement` in `module`."""
    settings = {"RLHARNESS_CONTROL": control, "RLHARNESS_EVENTS": "/dev/null"}
    with mock.patch.dict("os.environ", settings), mock.patch.object(
        module, "report_agreement"
    ) as report:
        main()
    return report.call_args[0][1:]

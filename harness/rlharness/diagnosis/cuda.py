"""Which major version of CUDA an environment uses. It is part of the names of its wheels."""

import re

from rlharness.diagnosis.installation import Installation


def cuda_major(log: str, installation: Installation) -> str | None:
    """Such as "12". None if nothing shows it, or the best evidence names more than one."""
    listing = "\n".join(f"{name}=={version}" for name, version in installation.packages.items())
    # JAX's own build comes before cuDNN's wheel, which may be there for PyTorch.
    for pattern, text in (
        (r"(?:jax|xla)_cuda(1\d)", log),
        (r"^(?:jax-|jaxlib==.*\+)cuda(1\d)", listing),
        (r"^nvidia-cudnn-cu(1\d)", listing),
        (r"jaxlib\W+[\d.]+\+cuda(1\d)", log),
        (r"libcudart\.so\.(1\d)", log),
    ):
        if majors := set(re.findall(pattern, text, re.MULTILINE)):
            return str(majors.pop()) if len(majors) == 1 else None
    return None

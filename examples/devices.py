"""What the applications among the examples ask of their device."""

import pumice


def choose_precision() -> str:
    """A software device only emulates f16 matrices, which is several times slower than f32."""
    return "f32" if pumice.Device().info.kind == "software" else "f16"

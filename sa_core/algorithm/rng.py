"""A random number generator with one 64-bit word of state per run.

NumPy's generator objects are too large to store and checkpoint for each of 100,000 runs.
"""

import math

import numpy as np

from sa_core.common.array_types import FloatArray, IntArray
from sa_core.jit import (
    MutableScalar,
    RunState,
    ScalarTracer,
    as_constant_array,
    exp,
    log,
    masked_if,
    where,
    while_loop,
)

RULE_RNG_FIELD = "rule_rng_state"  # the run-state field of the stream of a rule's randn()
RULE_RNG_MASK = 0x5851F42D4C957F2D  # XORed with a run's initial state to seed that stream
_COUNTER_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDING_MARGIN = 1e-9  # far above the rounding error of the ziggurat tables
_TAIL_START = 3.6541528853610088  # the value at which 256 layers end exactly at the density's peak


def generate_rng_states(seed: int, run_count: int) -> IntArray:
    """Return `run_count` generator states, each determined by `seed` and its run index alone."""
    return np.random.PCG64(seed).random_raw(run_count).view(np.int64)


def _build_ziggurat_tables(layer_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the right edges and bottom heights of equal-area layers that cover exp(-x²/2).

    Both have shape (layer_count + 1,). The last entry is the peak, at x = 0 and height 1.
    """
    height = math.exp(-(_TAIL_START**2) / 2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    edges = [area / height, _TAIL_START]
    heights = [0.0, height]
    while len(edges) < layer_count:
        heights.append(heights[-1] + area / edges[-1])
        edges.append(math.sqrt(-2 * math.log(heights[-1])))
    return np.array([*edges, 0.0]), np.array([*heights, 1.0])


_LAYER_EDGES, _LAYER_HEIGHTS = _build_ziggurat_tables(256)


def _mix_bits(bits: ScalarTracer) -> ScalarTracer:
    """Apply the SplitMix64 output function."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


def _convert_to_uniform(bits: ScalarTracer) -> ScalarTracer:
    """Map the upper 53 of 64 `bits` to a float in [0, 1)."""
    return (bits >> 11) * 2.0**-53


class RandomStream:
    """The counter-based generator SplitMix64 (Steele, Lea and Flood, 2014)."""

    def __init__(self, run: RunState, field_name: str = "rng_state") -> None:
        self._counter = run.declare_field(field_name, value_type=int)

    def _generate_bits(self) -> ScalarTracer:
        self._counter.value += _COUNTER_INCREMENT
        return _mix_bits(self._counter.value)

    def sample_uniform(self) -> ScalarTracer:
        """Emit a uniform float in [0, 1)."""
        return _convert_to_uniform(self._generate_bits())

    def sample_index(self, index_count: ScalarTracer | int) -> ScalarTracer:
        """Emit a uniform integer in [0, `index_count`)."""
        # Scaling by a power of 2 is exact, so this equals `sample_uniform() * index_count`.
        return ((self._generate_bits() >> 11) * (2.0**-53 * index_count)).to_int()

    def peek_uniform(self, skip_count: ScalarTracer | int) -> ScalarTracer:
        """Emit the result of `sample_uniform` after `skip_count` draws, without advancing."""
        counter = self._counter.value + (skip_count + 1) * _COUNTER_INCREMENT
        return _convert_to_uniform(_mix_bits(counter))

    def sample_normal(self) -> ScalarTracer:
        """Emit a standard normal variate by the ziggurat method (Marsaglia and Tsang, 2000)."""
        x = MutableScalar(0.0)
        layer = MutableScalar(0)
        needs_rejection_test = MutableScalar(False)

        def sample_candidate() -> None:
            bits = self._generate_bits()
            layer.value = bits & 255
            signed_bits = ((bits ^ 2**63) >> 11) - 2.0**52
            outer_edge, inner_edge = as_constant_array(_LAYER_EDGES).get_subvector(layer.value, 2)
            x.value = signed_bits * 2.0**-52 * outer_edge
            needs_rejection_test.value = abs(x.value) >= inner_edge

        sample_candidate()
        for _ in while_loop(needs_rejection_test, unlikely=True):  # about 1 candidate in 70
            needs_rejection_test.value = False
            is_in_tail = layer.value.equals(0)
            with masked_if(is_in_tail, unlikely=True):
                x.value = where(x.value < 0, -1.0, 1.0) * self._sample_normal_tail()
            with masked_if(~is_in_tail), masked_if(self._sample_rejection(x.value, layer.value)):
                sample_candidate()
        return x.value

    def _sample_rejection(self, x: ScalarTracer, layer: ScalarTracer) -> ScalarTracer:
        """Draw a height in `layer`, and emit whether it is at least the density exp(-x²/2).

        A Taylor polynomial around the layer's inner edge almost always decides without `exp`.
        """
        bottom, top = as_constant_array(_LAYER_HEIGHTS).get_subvector(layer, 2)
        _outer_edge, inner_edge = as_constant_array(_LAYER_EDGES).get_subvector(layer, 2)
        height = bottom + self.sample_uniform() * (top - bottom)
        t = (x * x - inner_edge * inner_edge) / 2  # the density is top * exp(-t)
        density = MutableScalar(top * (1 - t + t * t / 2))
        max_error = top * (t * t * t * (1 / 6) + _ROUNDING_MARGIN)
        with masked_if(abs(height - density.value) <= max_error, unlikely=True):
            density.value = exp(-x * x / 2)
        return height >= density.value

    def _sample_normal_tail(self) -> ScalarTracer:
        """Emit a standard normal variate conditioned on exceeding `_TAIL_START`."""
        excess = MutableScalar(0.0)
        is_rejected = MutableScalar(True)
        for _ in while_loop(is_rejected):
            excess.value = -log(1 - self.sample_uniform()) / _TAIL_START
            is_rejected.value = -2 * log(1 - self.sample_uniform()) <= excess.value**2
        return _TAIL_START + excess.value

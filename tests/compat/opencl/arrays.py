"""An unedited PyOpenCL program. It prints a digest of its result."""

import hashlib

import numpy as np
import pyopencl as cl
from pyopencl import array, clmath

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
wanted = np.linspace(0, 3, 10_000, dtype=np.float32)
x = array.to_device(queue, wanted)
for _ in range(15):
    x = clmath.sqrt(x * x + 1) - 0.5
    wanted = np.sqrt(wanted * wanted + 1) - 0.5
np.testing.assert_allclose(x.get(), wanted, rtol=1e-5)
np.testing.assert_allclose(array.max(x).get(), wanted.max(), rtol=1e-5)
print(hashlib.sha256(x.get().tobytes()).hexdigest())

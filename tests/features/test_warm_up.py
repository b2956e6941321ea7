"""A kernel that the service's warm-up misses would be compiled in the middle of traffic."""

import sys

from monitor.base.jit import Kernel
from monitor.runtime.service import warmup
from monitor.settings import Settings


def test_the_warm_up_calls_every_kernel_of_the_features():
    called = set()
    warmup._rehearse(Settings(), lambda kernel: called.add(kernel) or "uncompiled")
    modules = [module for name, module in sys.modules.items() if name.startswith("monitor.features.")]
    kernels = {each for module in modules for each in vars(module).values() if type(each) is Kernel}
    # Only other kernels call `_next_block`.
    assert [each.function.__name__ for each in kernels - called] == ["_next_block"]

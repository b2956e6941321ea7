"""Fills the cache of kernels, as a service's first start would."""

from monitor.runtime.service_warmup import warm_up
from monitor.settings import Settings

warm_up(Settings())

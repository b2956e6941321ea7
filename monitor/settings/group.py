"""Settings of a worker group."""

import re
from typing import Any

from monitor.base.setting_fields import choice, count, setting, settings_group, switch, text


def _group_name(written: Any) -> str:
    if not re.fullmatch(r"[\w.-]{1,200}", name := text(written), re.ASCII):
        raise ValueError(f'"{name}" cannot be part of a topic name; use letters, digits and . _ -')
    return name


@settings_group
class GroupSettings:
    role: str = setting(
        "all", choice("all", "worker", "reporter"), "Do everything, or one part of the work of a --group."
    )
    group: str | None = setting(
        None, _group_name, "The name that workers and reporters share.", metavar="NAME"
    )
    shares: int | None = setting(
        None, count, "How many parts a new group's traffic is cut into, and so its most workers. "
        "Default: the partitions of the widest topic, at most 8.",
    )  # fmt: skip
    copartitioned: bool = setting(
        False, switch, "All records of a search have one partition number, so a group need not re-key them."
    )

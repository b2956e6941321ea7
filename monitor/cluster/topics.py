"""Names the topics that a group needs, creates them, and checks their settings."""

from typing import NamedTuple

from monitor.base.errors import SettingError, UserError
from monitor.base.times import DAY, HOUR, MINUTE
from monitor.cluster.kafka.port import TopicAdmin
from monitor.settings import Settings
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import Partition

MOST_DEFAULT_SHARES = 8
# A broker frees disk space only by whole log segments.
_SMALL_SEGMENTS = {"segment.ms": str(HOUR), "segment.bytes": str(2**26)}


class GroupTopics(NamedTuple):
    group: str

    @property
    def members(self) -> str:
        """An empty topic with a partition per share. Kafka assigns shares by assigning those partitions."""
        return f"searchmon.{self.group}.members"

    def posts(self, share: int) -> Partition:
        """The partition in which a share receives posts."""
        return Partition(f"searchmon.{self.group}.posts", share)

    def state(self, share: int) -> Partition:
        return Partition(f"searchmon.{self.group}.state", share + 1)

    @property
    def snapshot(self) -> Partition:
        """The first partition of the state topic; the shares have the following ones."""
        return self.state(-1)

    @property
    def ledger(self) -> Partition:
        """One partition, so that every reporter folds the entries in one order."""
        return Partition(f"searchmon.{self.group}.ledger", 0)

    def transactional_id(self, writer: int | str) -> str:
        return f"searchmon.{self.group}.{writer}"

    def wanted(self, shares: int) -> dict[str, tuple[int, dict[str, str]]]:
        """Each topic's number of partitions and its settings.

        Retention is long or endless, because workers delete the posts and entries no longer needed.
        """
        compacted = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(MINUTE)}
        deleted = {"cleanup.policy": "delete", **_SMALL_SEGMENTS}
        return {
            self.members: (shares, {}),
            self.posts(0).topic: (shares, deleted | {"retention.ms": str(30 * DAY), "retention.bytes": "-1"}),
            self.snapshot.topic: (shares + 1, compacted | _SMALL_SEGMENTS),
            self.ledger.topic: (1, deleted | {"retention.ms": "-1", "retention.bytes": "-1"}),
        }


def prepare(admin: TopicAdmin, topics: GroupTopics, settings: Settings) -> int:
    """Make the topics that are missing and check the others. Returns the number of shares."""
    widths = {name: topic.partitions for name, topic in admin.topics(sorted(set(settings.topic))).items()}
    if settings.copartitioned and len(set(widths.values())) > 1:
        counts = ", ".join(f"{name} has {width}" for name, width in widths.items())
        raise SettingError(f"--copartitioned: the topics differ in their partitions ({counts})")
    shares = settings.shares or min(max(widths.values()), MOST_DEFAULT_SHARES)
    shares = _ensure(admin, topics.members, topics.wanted(shares))
    if settings.shares not in (None, shares):
        raise SettingError(
            f'--shares: group "{topics.group}" has {shares}; to change that, start a new group'
        )
    wanted = topics.wanted(shares)
    for name, (partitions, _) in wanted.items():
        if (found := _ensure(admin, name, wanted)) < partitions:
            raise UserError(f'topic "{name}" has {found} partitions, and needs {partitions}')
    for name in (topics.posts(0).topic, topics.snapshot.topic, topics.ledger.topic):
        if (policy := admin.cleanup_policy(name)) != (needed := wanted[name][1]["cleanup.policy"]):
            raise UserError(f'topic "{name}" has cleanup.policy={policy}, and needs {needed}')
    return shares


def _ensure(admin: TopicAdmin, name: str, wanted: dict[str, tuple[int, dict[str, str]]]) -> int:
    """Create a topic if it is missing. Returns its number of partitions."""
    try:
        return admin.topics([name])[name].partitions
    except Unavailable:
        pass
    try:
        admin.create(name, *wanted[name])
    except Unavailable as refusal:
        advice = "; ".join(_described(topic, *needs) for topic, needs in wanted.items())
        raise Unavailable(f'cannot create topic "{name}" ({refusal}). Create these: {advice}') from None
    return wanted[name][0]


def _described(topic: str, partitions: int, config: dict[str, str]) -> str:
    return " ".join([f"{topic} with {partitions} partitions", *map("=".join, config.items())])

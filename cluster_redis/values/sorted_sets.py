"""Sorted sets."""

from typing import Final, final

from cluster_redis.config.settings import Config
from cluster_redis.keyspace.events import EVENT_ZSET
from cluster_redis.resp.errors import wrong_type
from cluster_redis.values.base import Stored
from cluster_redis.values.collection import Collection, all_within, total_length
from cluster_redis.values.ranking import Ranking

_OVERHEAD: Final = 560
_MEMBER_OVERHEAD: Final = 128


@final
class SortedSetValue(Collection):
    """Callers may ask the `ranking` anything, but change it only through these methods."""

    def __init__(self) -> None:
        super().__init__()
        self._scores: dict[bytes, float] = {}
        self.ranking = Ranking()

    def type_name(self) -> bytes:
        return b"zset"

    def event_class(self) -> int:
        return EVENT_ZSET

    def encoding(self) -> bytes:
        return b"listpack" if self.compact else b"skiplist"

    def length(self) -> int:
        return len(self._scores)

    def memory(self) -> int:
        return _OVERHEAD + _MEMBER_OVERHEAD * len(self._scores) + self._content_bytes

    def copy(self) -> "SortedSetValue":
        twin = SortedSetValue()
        twin._scores = self._scores.copy()
        twin.ranking = self.ranking.copy()
        twin.compact = self.compact
        twin._filled(self._content_bytes)
        return twin

    def members(self) -> list[bytes]:
        """From the lowest score up."""
        return self.ranking.members(0, len(self._scores))

    def with_scores(self, members: list[bytes]) -> list[bytes | float]:
        """Each of the members, which must be present, followed by its score."""
        pairs: list[bytes | float] = []
        for member in members:
            pairs.append(member)
            pairs.append(self._scores[member])
        return pairs

    def has(self, member: bytes) -> bool:
        return member in self._scores

    def score(self, member: bytes) -> float | None:
        return self._scores.get(member)

    def score_of(self, member: bytes) -> float:
        """Of a member that is present."""
        return self._scores[member]

    def fill(self, scores: dict[bytes, float], config: Config) -> None:
        """Give an empty set its members, in the smallest encoding. It keeps the dict."""
        members = in_score_order(scores)
        self.compact = len(members) <= config.zset_max_listpack_entries and all_within(
            members, config.zset_max_listpack_value
        )
        if self.compact:
            scores = {member: _packed(score) for member, score in scores.items()}
        self._scores = scores
        self.ranking.fill([scores[member] for member in members], members)
        self._filled(total_length(members))

    def expect(self, count: int, config: Config) -> None:
        """Choose the encoding for `count` members, as Redis does before it finds duplicates."""
        if count > config.zset_max_listpack_entries:
            self.compact = False

    def add(self, member: bytes, score: float, config: Config) -> None:
        """Add a member that is absent."""
        if self.compact:
            self.compact = (
                len(self._scores) < config.zset_max_listpack_entries
                and len(member) <= config.zset_max_listpack_value
            )
        self._place(member, score)
        self._joined(member, len(self._scores))

    def move(self, member: bytes, old_score: float, score: float) -> None:
        # The ranking's copy of the member is the dict's too, so reusing it saves keeping a second.
        self._place(self.ranking.remove(old_score, member), score)

    def remove(self, member: bytes) -> bool:
        score = self._scores.get(member)
        if score is None:
            return False
        del self._scores[member]
        self.ranking.remove(score, member)
        self._left(member)
        return True

    def pop(self, lowest: bool) -> tuple[bytes, float]:
        """Remove the first or the last member. There must be one."""
        member = self.ranking.pop(lowest)
        score = self._scores[member]
        del self._scores[member]
        self._left(member)
        return member, score

    def remove_ranks(self, start: int, stop: int) -> None:
        """Remove ranks `start` to `stop - 1`, which must exist."""
        members = self.ranking.members(start, stop)
        self.ranking.cut(start, stop)
        for member in members:
            del self._scores[member]
            self._left(member)

    def _place(self, member: bytes, score: float) -> None:
        if self.compact:
            score = _packed(score)
        self._scores[member] = score
        self.ranking.insert(score, member)

    def _shrink(self) -> None:
        self._scores = dict(self._scores.items())


def _packed(score: float) -> float:
    """A listpack holds whole scores as integers, which have no negative zero."""
    return 0.0 if score == 0.0 else score


def in_score_order(scores: dict[bytes, float]) -> list[bytes]:
    # Two stable sorts on plain keys are faster than one on tuples.
    members = sorted(scores)
    members.sort(key=scores.__getitem__)
    return members


def sorted_set_of(scores: dict[bytes, float], config: Config) -> SortedSetValue:
    value = SortedSetValue()
    value.fill(scores, config)
    return value


def as_sorted_set(value: Stored | None) -> SortedSetValue | None:
    """What a lookup found. Any other type is refused."""
    if value is None or isinstance(value, SortedSetValue):
        return value
    raise wrong_type()

"""(score, member) pairs in order, addressed by rank: the index of a sorted set."""

from bisect import bisect_left
from math import inf, nextafter
from typing import Final, final

from librt.vecs import append, extend, pop, vec
from mypy_extensions import i64

MAX_BLOCK: Final = 256
_HALF_BLOCK: Final = MAX_BLOCK // 2


@final
class _Block:
    """Pairs in order. The scores are unboxed, so that a search follows no pointers."""

    def __init__(self, scores: vec[float], members: list[bytes]) -> None:
        self.scores = scores
        self.members = members

    def part(self, start: i64, stop: i64) -> "_Block":
        return _Block(self.scores[start:stop], self.members[start:stop])

    def position(self, score: float, member: bytes) -> i64:
        """Where the pair is, or where it belongs."""
        scores = self.scores
        low: i64 = 0
        high: i64 = len(scores)
        while low < high:
            middle = (low + high) >> 1
            own = scores[middle]
            if own < score or (own == score and self.members[middle] < member):
                low = middle + 1
            else:
                high = middle
        return low

    def insert(self, position: i64, score: float, member: bytes) -> None:
        scores = self.scores = append(self.scores, score)
        at = len(scores) - 1
        while at > position:
            scores[at] = scores[at - 1]
            at -= 1
        scores[position] = score
        self.members.insert(position, member)

    def take(self, position: i64) -> bytes:
        self.scores, _ = pop(self.scores, position)
        return self.members.pop(position)

    def cut(self, start: i64, stop: i64) -> None:
        self.scores = extend(self.scores[:start], self.scores[stop:])
        del self.members[start:stop]


@final
class Ranking:
    """A list of blocks, none of them empty, with a Fenwick tree over their sizes.

    Every operation takes O(log n) plus a move of at most one block. The tree is dropped when a
    block comes or goes, and rebuilt by the next question about a rank.
    """

    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        # Fence i is a pair, present or not, that ends block i and is below all of block i + 1.
        self._fences = _Block(vec[float](), [])
        self._tree: vec[i64] | None = None
        self._size = 0

    def fill(self, scores: list[float], members: list[bytes]) -> None:
        """Give an empty ranking its pairs, in order."""
        self._size = len(scores)
        for start in range(0, len(scores), _HALF_BLOCK):
            stop = start + _HALF_BLOCK
            self._add_block(
                len(self._blocks), _Block(vec[float](scores[start:stop]), members[start:stop])
            )

    def copy(self) -> "Ranking":
        twin = Ranking()
        twin._blocks = [block.part(0, len(block.members)) for block in self._blocks]
        twin._fences = self._fences.part(0, len(self._fences.members))
        twin._size = self._size
        return twin

    def insert(self, score: float, member: bytes) -> None:
        self._size += 1
        if len(self._blocks) == 0:
            self._blocks.append(_Block(vec[float]([score]), [member]))
            return
        index = self._fences.position(score, member)
        block = self._blocks[index]
        block.insert(block.position(score, member), score, member)
        if len(block.members) <= MAX_BLOCK:
            self._resized(index, 1)
            return
        self._blocks[index] = block.part(0, _HALF_BLOCK)
        self._add_block(index + 1, block.part(_HALF_BLOCK, len(block.members)))

    def remove(self, score: float, member: bytes) -> bytes:
        """The pair must be present. Returns the ranking's own copy of the member."""
        index = self._fences.position(score, member)
        return self._remove_at(index, self._blocks[index].position(score, member))

    def pop(self, lowest: bool) -> bytes:
        """Remove the first or the last pair, and return its member."""
        if lowest:
            return self._remove_at(0, 0)
        return self._remove_at(len(self._blocks) - 1, len(self._blocks[-1].members) - 1)

    def rank(self, score: float, member: bytes) -> int:
        """How many pairs come before this one."""
        if self._size == 0:
            return 0
        index = self._fences.position(score, member)
        return self._pairs_before(index) + self._blocks[index].position(score, member)

    def count_scores_below(self, score: float, or_equal: bool) -> int:
        if or_equal:
            return self._size if score == inf else self.rank(nextafter(score, inf), b"")
        return self.rank(score, b"")

    def count_members_below(self, member: bytes, or_equal: bool) -> int:
        """Meaningful when the members are in order too, as the BYLEX commands require."""
        if self._size == 0:
            return 0
        bound = member + b"\0" if or_equal else member
        index = bisect_left(self._fences.members, bound)
        return self._pairs_before(index) + bisect_left(self._blocks[index].members, bound)

    def score_at(self, rank: int) -> float:
        index, position = self._locate(rank)
        return self._blocks[index].scores[position]

    def members(self, start: int, stop: int) -> list[bytes]:
        """The members of ranks `start` to `stop - 1`, which must exist."""
        if start >= stop:
            return []
        index, position = self._locate(start)
        wanted = stop - start
        found = self._blocks[index].members[position : position + wanted]
        while len(found) < wanted:
            index += 1
            found.extend(self._blocks[index].members[: wanted - len(found)])
        return found

    def cut(self, start: int, stop: int) -> None:
        """Remove ranks `start` to `stop - 1`, which must exist."""
        if start >= stop:
            return
        index, position = self._locate(start)
        remaining = stop - start
        self._size -= remaining
        whole_start = index if position == 0 else index + 1
        whole_stop = whole_start
        while remaining > 0:
            block = self._blocks[index]
            count = min(remaining, len(block.members) - position)
            if count == len(block.members):
                whole_stop = index + 1
            else:
                block.cut(position, position + count)
                self._resized(index, -count)
            remaining -= count
            index += 1
            position = 0
        if whole_stop > whole_start:
            self._drop_blocks(whole_start, whole_stop)

    def _remove_at(self, index: i64, position: i64) -> bytes:
        self._size -= 1
        block = self._blocks[index]
        if len(block.members) == 1:
            self._drop_blocks(index, index + 1)
        self._resized(index, -1)
        return block.take(position)

    def _add_block(self, index: i64, block: _Block) -> None:
        """After all others, or after the block that it was split from."""
        self._blocks.insert(index, block)
        self._tree = None
        if index > 0:
            before = self._blocks[index - 1]
            self._fences.insert(index - 1, before.scores[-1], before.members[-1])

    def _drop_blocks(self, start: i64, stop: i64) -> None:
        if start > 0:
            self._fences.cut(start - 1, stop - 1)
        else:
            self._fences.cut(0, stop)
        del self._blocks[start:stop]
        self._tree = None

    def _locate(self, rank: i64) -> tuple[i64, i64]:
        """The block that holds a rank, and the position inside it."""
        blocks = self._blocks
        # Queues and leaderboards work at the ends, and so never pay for the tree.
        if rank < len(blocks[0].members):
            return 0, rank
        before_last = self._size - len(blocks[-1].members)
        if rank >= before_last:
            return len(blocks) - 1, rank - before_last
        tree = self._sizes()
        index: i64 = 0
        step: i64 = 1 << (len(blocks).bit_length() - 1)
        while step > 0:
            node = index + step
            if node < len(tree) and tree[node] <= rank:
                index = node
                rank -= tree[node]
            step >>= 1
        return index, rank

    def _pairs_before(self, index: i64) -> i64:
        if index == 0:
            return 0
        tree = self._sizes()
        total: i64 = 0
        while index > 0:
            total += tree[index]
            index &= index - 1
        return total

    def _sizes(self) -> vec[i64]:
        tree = self._tree
        if tree is None:
            tree = vec[i64]([0] + [len(block.members) for block in self._blocks])
            for node in range(i64(1), len(tree)):
                parent = node + (node & -node)
                if parent < len(tree):
                    tree[parent] += tree[node]
            self._tree = tree
        return tree

    def _resized(self, index: i64, change: i64) -> None:
        tree = self._tree
        if tree is not None:
            node = index + 1
            while node < len(tree):
                tree[node] += change
                node += node & -node

"""What EVAL and FCALL share: an interpreter that starts on first use, and their arguments."""

from random import Random
from typing import Final

from cluster_redis.engine.call import Call
from cluster_redis.resp.errors import CommandError
from cluster_redis.resp.reply import Reply
from cluster_redis.scripting.runner import Runner, Script
from cluster_redis.scripting.vm import Vm
from cluster_redis.text.numbers import parse_int

_MEMORY_LIMIT: Final = 1 << 30


def parse_key_count(argv: list[bytes], not_a_number: str) -> int:
    count = parse_int(argv[2], not_a_number)
    if count > len(argv) - 3:
        raise CommandError("ERR Number of keys can't be greater than number of args")
    if count < 0:
        raise CommandError("ERR Number of keys can't be negative")
    return count


def check_flush_mode(argv: list[bytes], refusal: str) -> None:
    """Both modes free the memory at once."""
    if len(argv) > 3 or (len(argv) == 3 and argv[2].upper() not in (b"SYNC", b"ASYNC")):
        raise CommandError(refusal)


class Interpreter:
    def __init__(self, runner: Runner, random: Random, for_eval: bool) -> None:
        self.memory_limit = _MEMORY_LIMIT
        self._runner = runner
        self._random = random
        self._for_eval = for_eval
        self._vm: Vm | None = None

    def vm(self) -> Vm:
        if self._vm is None:
            self._vm = Vm(
                self._runner, self._random.getrandbits(32), self._for_eval, self.memory_limit
            )
        return self._vm

    def memory(self) -> int:
        return 0 if self._vm is None else self._vm.memory()

    def reset(self) -> None:
        if self._vm is not None:
            self._vm.reset()

    def run(
        self, call: Call, argv: list[bytes], script: Script, key_count: int, read_only: bool
    ) -> Reply:
        self._runner.begin(call, argv, script, read_only)
        try:
            return self.vm().run(script, call.client.protocol, key_count, argv[3:])
        finally:
            self._runner.end()

"""Scripting, as one subsystem of a node."""

from cluster_redis.engine.parts import Engine
from cluster_redis.scripting.functions import Functions
from cluster_redis.scripting.interpreter import Interpreter
from cluster_redis.scripting.runner import Permits, Runner
from cluster_redis.scripting.scripts import Scripts
from cluster_redis.text.sizes import human_bytes


class Scripting:
    """Scripts and functions have an interpreter each, so that flushing one spares the other."""

    def __init__(self, engine: Engine, permits: Permits) -> None:
        runner = Runner(engine, permits)
        self.for_scripts = Interpreter(runner, engine.host.random, for_eval=True)
        self.for_functions = Interpreter(runner, engine.host.random, for_eval=False)
        self._scripts = Scripts(runner, self.for_scripts)
        functions = Functions(runner, self.for_functions)
        self.libraries = functions.libraries

        engine.commands.add(self._scripts.commands() + functions.commands())
        engine.memory.add_overhead("lua.caches", lambda: self._scripts.memory)
        engine.memory.add_overhead("functions.caches", lambda: self.libraries.memory)
        engine.reports.add_info("memory", self._memory_info)
        engine.reports.add_info("stats", lambda: {"evicted_scripts": self._scripts.evicted})
        engine.reports.add_debug(
            "SET-DISABLE-DENY-SCRIPTS <0|1>", "Let scripts call DEBUG.", runner.allow_debug
        )
        engine.reports.on_reset_stats(self._reset_stats)

    def _reset_stats(self) -> None:
        self._scripts.evicted = 0

    def _memory_info(self) -> dict[str, object]:
        for_scripts = self.for_scripts.memory()
        interpreters = for_scripts + self.for_functions.memory()
        caches = self._scripts.memory + self.libraries.memory
        return {
            "used_memory_lua": for_scripts,
            "used_memory_vm_eval": for_scripts,
            "used_memory_lua_human": human_bytes(for_scripts),
            "used_memory_scripts_eval": self._scripts.memory,
            "number_of_cached_scripts": len(self._scripts.by_digest),
            "number_of_functions": len(self.libraries.functions),
            "number_of_libraries": len(self.libraries.by_name),
            "used_memory_vm_functions": interpreters - for_scripts,
            "used_memory_vm_total": interpreters,
            "used_memory_vm_total_human": human_bytes(interpreters),
            "used_memory_functions": self.libraries.memory,
            "used_memory_scripts": caches,
            "used_memory_scripts_human": human_bytes(caches),
        }

"""Commands for redis-benchmark, which puts a random number in place of `__rand_int__`."""

import shlex
from typing import NamedTuple

RANDOM_RANGE = 100_000


class Workload(NamedTuple):
    command: str
    setup: tuple[str, ...] = ()  # Each is run often enough to cover the random range.
    label: str = ""
    refill: str = ""  # Run once for each `command` that will be, since those use data up.

    @property
    def name(self):
        return self.label or self.command.split()[0]


def words(command):
    return shlex.split(command.replace("#", "__rand_int__"))


_STRINGS = ("SET k:# value",)
_HASH = ("HSET hash f:# value",)
_SMALL_HASH = ("HSET small a 1 b 2 c 3 d 4 e 5 f 6 g 7 h 8",)
_LIST = ("RPUSH list item:#",)
_SET = ("SADD set m:#",)
_SMALL_SETS = ("SADD one a b c d e f g h", "SADD two e f g h i j k l")
_ZSET = ("ZADD zset # m:#",)
_STREAM = ("XADD stream * field #",)
_PLACES = ("GEOADD places 13.# 38.# p:#", "GEOADD near 13.3 38.1 a 15.0 37.5 b 13.5 38.0 c")
_LOCK = (
    "if redis.call('exists',KEYS[1])==0 then redis.call('hset',KEYS[1],ARGV[1],1)"
    " redis.call('pexpire',KEYS[1],30000) return 1 end return redis.call('pttl',KEYS[1])"
)

SET = Workload("SET k:# value")
GET = Workload("GET k:#", _STRINGS)

# The commands of redis-benchmark's own default run.
CORE = [
    SET,
    GET,
    Workload("INCR n:#"),
    Workload("LPUSH list item"),
    Workload("RPOP list", refill="LPUSH list item"),
    Workload("SADD set m:#"),
    Workload("SPOP set", refill="SADD set m:#:#"),
    Workload("HSET hash f:# value"),
    Workload("ZADD zset # m:#"),
    Workload("ZPOPMIN zset", refill="ZADD zset # m:#:#"),
    Workload("LRANGE list 0 99", _LIST, "LRANGE 100"),
    Workload("MSET " + "k:# value " * 10, label="MSET 10"),
]

FAMILIES = [
    Workload("PING"),
    Workload("SET k:# value EX 100", label="SET EX"),
    Workload("MGET" + " k:#" * 10, _STRINGS, "MGET 10"),
    Workload("APPEND k:# x"),
    Workload("INCRBYFLOAT n:# 1.5"),
    Workload("EXISTS k:#", _STRINGS),
    Workload("EXPIRE k:# 1000", _STRINGS),
    Workload("TTL k:#", ("SET k:# value EX 1000",)),
    Workload("SCAN # COUNT 10", _STRINGS),
    Workload("DUMP small", _SMALL_HASH),
    Workload("HGET hash f:#", _HASH),
    Workload("HGETALL small", _SMALL_HASH),
    Workload("HINCRBY hash f:# 1"),
    Workload("HEXPIRE hash 1000 FIELDS 1 f:#", _HASH),
    Workload("LINDEX list 500", _LIST),
    Workload("LMOVE list list LEFT RIGHT", _LIST),
    Workload("BLMOVE list list LEFT RIGHT 1", _LIST),
    Workload("SISMEMBER set m:#", _SET),
    Workload("SINTER one two", _SMALL_SETS),
    Workload("SORT one ALPHA", _SMALL_SETS),
    Workload("ZSCORE zset m:#", _ZSET),
    Workload("ZRANK zset m:#", _ZSET),
    Workload("ZINCRBY zset 1.5 m:#", _ZSET),
    Workload("ZRANGE zset # +inf BYSCORE LIMIT 0 10 WITHSCORES", _ZSET, "ZRANGE 10"),
    Workload("SETBIT bits:# 500 1"),
    Workload("BITCOUNT bits", ("SETBIT bits 100000 1",)),
    Workload("BITFIELD bits INCRBY u8 800 1"),
    Workload("PFADD visitors v:#"),
    Workload("PFCOUNT visitors", ("PFADD visitors v:#",)),
    Workload("GEOADD places 13.# 38.# p:#"),
    Workload("GEOSEARCH near FROMLONLAT 13.4 38 BYRADIUS 50 km ASC", _PLACES[1:]),
    Workload("XADD stream MAXLEN ~ 10000 * field #"),
    Workload("XRANGE stream - + COUNT 10", _STREAM, "XRANGE 10"),
    Workload("ARSET array 5000 value"),
    Workload("ARGET array 5000", ("ARSET array 5000 value",)),
    Workload("PUBLISH channel message"),
    Workload("EVAL \"return redis.call('get',KEYS[1])\" 1 k:#", _STRINGS, "EVAL one call"),
    Workload(f'EVAL "{_LOCK}" 1 lock:# owner', label="EVAL a lock"),
]


def _of_a_thousand(command, item):
    return " ".join([command, *(item.format(n=n, eighth=n / 8) for n in range(1000))])


_BIG_SETS = (_of_a_thousand("SADD one", "m{n}"), _of_a_thousand("SADD two", "m{n}0"))
_BIG_ZSETS = tuple(_of_a_thousand(f"ZADD {key}", "{eighth} m{n}") for key in ("one", "two"))
_BIG_HASH = (_of_a_thousand("HSET hash", "f{n} value{n}"),)
_BIG_ARRAY = (_of_a_thousand("ARSET array 0", "{n}"),)
_BITMAPS = ("SETBIT one 800000 1", "SETBIT two 800000 1")
_SKETCHES = ("PFADD one a:#", "PFADD two b:#")

# Commands that work through a whole value: 1,000 items, 100 kB of bits, or a dense sketch.
BULK = [
    Workload("HGETALL hash", _BIG_HASH),
    Workload("DUMP hash", _BIG_HASH, "DUMP a hash"),
    Workload("SMEMBERS one", _BIG_SETS),
    Workload("SINTERSTORE both one two", _BIG_SETS),
    Workload("SORT one ALPHA LIMIT 0 10", _BIG_SETS),
    Workload("ZRANGE one 0 -1 WITHSCORES", _BIG_ZSETS),
    Workload("ZUNIONSTORE both 2 one two", _BIG_ZSETS),
    Workload("BITCOUNT one", _BITMAPS),
    Workload("BITOP AND both one two", _BITMAPS),
    Workload("PFCOUNT one two", _SKETCHES),
    Workload("PFMERGE both one two", _SKETCHES),
    Workload("DUMP stream", ("XADD stream MAXLEN 1000 * field #",), "DUMP a stream"),
    Workload("ARGETRANGE array 0 999", _BIG_ARRAY),
    Workload("AROP array 0 999 SUM", _BIG_ARRAY),
]

"""Lua for the sequences to run."""

# Each is given one key and two arguments.
SCRIPTS = [
    "return {KEYS[1], ARGV[1], tonumber(ARGV[2]), #ARGV}",
    "return {1.9, -1.9, true, false, 'x', {ok = 'fine'}, {err = 'BAD thing'}, nil, 3}",
    "redis.setresp(3) return {{double = tonumber(ARGV[2]) or 0}, {map = {a = ARGV[1]}}, true}",
    "return redis.error_reply(ARGV[1])",
    "return redis.status_reply(ARGV[1])",
    "return redis.sha1hex(ARGV[1])",
    "return tostring(tonumber(ARGV[2]))",
    "return cjson.encode({ARGV[1], tonumber(ARGV[2])})",
    "return cjson.decode(ARGV[2])",
    "return cmsgpack.pack(ARGV[1], tonumber(ARGV[2]), {1, {a = 2}})",
    "return {cmsgpack.unpack(cmsgpack.pack(ARGV))}",
    "return struct.pack('>Hs', #ARGV[1], ARGV[1])",
    "return bit.tohex(bit.bxor(#ARGV[1], 0x5a5a))",
    "return redis.call('SET', KEYS[1], tonumber(ARGV[2]) or ARGV[1])",
    "redis.call('RPUSH', KEYS[1], ARGV[1]) return redis.call('INCR', KEYS[1])",
    "local reply = redis.pcall('HINCRBY', KEYS[1], ARGV[1], ARGV[2]) return {type(reply), reply}",
    "#!lua flags=no-writes\nreturn redis.call('DEL', KEYS[1])",
    "return undefined_name",
    "error(ARGV[1])",
    "return (",
]

# Each runs the command in its arguments and passes the reply through Lua's conversions.
RELAYS = [
    b"return redis.call(unpack(ARGV))",
    b"return redis.pcall(unpack(ARGV))",
    b"redis.setresp(3) return redis.call(unpack(ARGV))",
]

# Payloads differ from server to server, so they make their round trip inside it.
DUMP_AND_RESTORE = (
    "local payload = redis.call('DUMP', KEYS[1]) "
    "return payload and redis.call('RESTORE', KEYS[2], 0, payload, 'REPLACE')"
)

LIBRARY = """#!lua name=differential
redis.register_function('push', function(keys, args)
  return redis.call('RPUSH', keys[1], unpack(args))
end)
redis.register_function{
  function_name = 'kind',
  callback = function(keys) return redis.call('TYPE', keys[1]) end,
  flags = {'no-writes'},
}"""

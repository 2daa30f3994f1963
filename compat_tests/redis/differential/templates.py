"""What to send, family by family.

    word        an argument from `words.WORDS`; anything else, or 'word, stands for itself
    [a | b]     one of these, or nothing         { a | b }   one of these
    ( a b )     one to four times                < a b >     the same, after the number of times
    a ; b       two commands                     ! at start  never damaged or wrapped
    3x at start three times as likely

Keys in capitals are kept away from other commands, because their contents are special: LEX has
equal scores, GEO has no two members in one place, and POPPED and CLOCKED differ between servers.
"""

EXPIRY = "EX lifetime | PX lifetime | EXAT second | PXAT instant"
WHEN = "[NX | XX | GT | LT]"
IF = "IFEQ member | IFNE member | IFDEQ digest | IFDNE digest"
END = "{LEFT | RIGHT}"
COMBINE = "[WEIGHTS number number] [AGGREGATE {SUM | MIN | MAX | COUNT}]"
NEAREST = "[ASC | DESC] [COUNT count [ANY]]"
WITH = "[WITHCOORD] [WITHDIST] [WITHHASH]"
AREA = (
    "{FROMMEMBER place | FROMLONLAT longitude latitude}"
    " {BYRADIUS distance unit | BYBOX distance distance unit}"
)
REFERENCES = "[KEEPREF | DELREF | ACKED]"
TRIM = "{MAXLEN [= | ~] offset | MINID [= | ~] id}"
SORTED = "{list | set | zset}"
PAGE = "[LIMIT index count] [ASC | DESC]"
FETCH = "[( GET {# | s* | n* | h*->a | h0} )]"

FAMILIES = {
    "keys": f"""
        3x {{DEL | UNLINK}} ( key )
        {{EXISTS | TOUCH}} ( key )
        {{TYPE | TTL | PTTL | EXPIRETIME | PEXPIRETIME | PERSIST}} key
        4x OBJECT ENCODING key
        {{EXPIRE | PEXPIRE}} key lifetime {WHEN}
        {{EXPIREAT key second | PEXPIREAT key instant}} {WHEN} {WHEN}
        {{RENAME | RENAMENX}} key key
        COPY key key [DB db] [REPLACE]
        {{MOVE key db | SELECT db | SWAPDB db db}}
        {{KEYS pattern | DBSIZE | RANDOMKEY}}
        SCAN 0 [MATCH pattern] COUNT 1000 [TYPE type]
        ! EVAL copier 2 key key
        RESTORE key 0 value [REPLACE] [ABSTTL] [IDLETIME count | FREQ count]
    """,
    "strings": f"""
        3x SET string value [NX | XX | {IF} [NX | XX]] [GET] [{EXPIRY} | KEEPTTL]
        {{GET | GETDEL | STRLEN | DIGEST}} {{string | counter}}
        {{GETSET | SETNX | APPEND}} string value
        {{SETEX | PSETEX}} string lifetime value
        GETEX string [{EXPIRY} | PERSIST]
        DELEX string [{IF}]
        {{GETRANGE | SUBSTR}} string index index
        SETRANGE string offset value
        MGET ( string )
        {{MSET | MSETNX}} ( string value )
        MSETEX < string value > [NX | XX] [{EXPIRY} | KEEPTTL]
        LCS string string [LEN | IDX [MINMATCHLEN count] [WITHMATCHLEN]]
        SET counter {{integer | number}}
        {{INCR | DECR}} counter
        {{INCRBY | DECRBY}} counter integer
        INCRBYFLOAT counter number
        INCREX counter [BYINT integer] [SATURATE] [LBOUND integer] [UBOUND integer] [{EXPIRY}] [ENX]
        INCREX counter BYFLOAT number [SATURATE] [LBOUND number] [UBOUND number] [PERSIST]
    """,
    "bitmaps": """
        2x SETBIT bitmap offset {0 | 1}
        SET bitmap value
        GETBIT bitmap offset
        BITCOUNT bitmap [{index | integer} {index | offset} [BYTE | BIT]]
        BITPOS bitmap {0 | 1} [index [{index | offset} [BYTE | BIT]]]
        BITOP {AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE} bitmap ( bitmap )
        BITFIELD bitmap ( [OVERFLOW {WRAP | SAT | FAIL}] {SET | INCRBY} width position integer )
        {BITFIELD | BITFIELD_RO} bitmap ( GET width position )
    """,
    "sketches": """
        4x PFADD sketch [( element ) ( element ) ( member )]
        2x PFCOUNT ( sketch )
        PFMERGE ( sketch )
        GET sketch
        PFDEBUG {DECODE | ENCODING | ENCODING | TODENSE} sketch
    """,
    "hashes": f"""
        4x {{HSET | HMSET}} hash ( member value )
        HSETNX hash member value
        {{HGET | HEXISTS | HSTRLEN}} hash member
        {{HMGET | HDEL}} hash ( member )
        2x {{HLEN | HKEYS | HVALS | HGETALL}} hash
        HINCRBY hash member integer
        HINCRBYFLOAT hash member number
        HRANDFIELD hash [picks [WITHVALUES]]
        HSCAN hash 0 [MATCH pattern] COUNT 1000 [NOVALUES]
        {{HEXPIRE | HPEXPIRE}} hash lifetime {WHEN} FIELDS < member >
        {{HEXPIREAT hash second | HPEXPIREAT hash instant}} {WHEN} FIELDS < member > [NX]
        {{HTTL | HPTTL | HEXPIRETIME | HPEXPIRETIME | HPERSIST | HGETDEL}} hash FIELDS < member >
        HGETEX hash [{EXPIRY} | PERSIST] FIELDS < member >
        HSETEX hash [FNX | FXX] [{EXPIRY} | KEEPTTL] FIELDS < member value >
    """,
    "lists": f"""
        5x {{LPUSH | RPUSH | LPUSHX | RPUSHX}} list ( value )
        {{LPOP | RPOP}} list [count]
        {{LLEN list | LINDEX list index}}
        2x LRANGE list index index
        LTRIM list index index
        LSET list picks value
        LINSERT list {{BEFORE | AFTER}} member value
        LREM list index member
        LPOS list member [RANK index] [COUNT count] [MAXLEN count]
        {{LMOVE list list {END} {END} | RPOPLPUSH list list}}
        LMPOP < list > {END} [COUNT count]
        {{BLPOP | BRPOP}} ( list ) 0.001
        {{BLMOVE list list {END} {END} | BRPOPLPUSH list list}} 0.001
        BLMPOP 0.001 < list > {END} [COUNT count]
    """,
    "sets": """
        3x SADD set ( member )
        2x SADD set ( integer )
        {SREM | SMISMEMBER} set ( {member | integer} )
        {SISMEMBER set | SMOVE set set} member
        {SCARD | SMEMBERS} set
        SRANDMEMBER set [picks]
        ! SUNIONSTORE POPPED set ; SPOP POPPED [count] ; SCARD POPPED
        {SINTER | SUNION | SDIFF} ( set )
        {SINTERSTORE | SUNIONSTORE | SDIFFSTORE} set ( set )
        SINTERCARD < set > [LIMIT count]
        SSCAN set 0 [MATCH pattern] COUNT 1000
    """,
    "sorted sets": f"""
        5x ZADD zset ( number member )
        2x ZADD zset [NX | XX] [GT | LT] [CH] {{INCR number member | ( number member )}}
        ZINCRBY zset number member
        {{ZREM | ZMSCORE}} zset ( member )
        {{ZCARD zset | ZSCORE zset member}}
        {{ZRANK | ZREVRANK}} zset member [WITHSCORE]
        {{ZCOUNT | ZREMRANGEBYSCORE}} zset bound bound
        ZREMRANGEBYRANK zset index index
        {{ZRANGE | ZREVRANGE}} zset index index [REV] [WITHSCORES]
        ZRANGE zset bound bound BYSCORE [REV] [LIMIT index count] [WITHSCORES]
        {{ZRANGEBYSCORE | ZREVRANGEBYSCORE}} zset bound bound [WITHSCORES] [LIMIT index count]
        ZRANGESTORE zset zset {{index index | bound bound BYSCORE [LIMIT index count]}} [REV]
        2x ! ZADD LEX ( 0 member )
        {{ZLEXCOUNT | ZREMRANGEBYLEX}} LEX edge edge
        {{ZRANGEBYLEX | ZREVRANGEBYLEX}} LEX edge edge [LIMIT index count]
        {{ZRANGE | ZRANGESTORE zset}} LEX edge edge BYLEX [REV] [LIMIT index count]
        {{ZPOPMIN | ZPOPMAX}} zset [count]
        {{ZMPOP | BZMPOP 0.001}} < zset > {{MIN | MAX}} [COUNT count]
        {{BZPOPMIN | BZPOPMAX}} ( zset ) 0.001
        {{ZUNION | ZINTER}} {{2 zset {{zset | set}} | < zset >}} {COMBINE} [WITHSCORES]
        {{ZUNIONSTORE | ZINTERSTORE}} zset {{2 zset {{zset | set}} | < zset >}} {COMBINE}
        {{ZDIFF | ZDIFFSTORE zset}} < {{zset | set}} > [WITHSCORES]
        ZINTERCARD < zset > [LIMIT count]
        ZRANDMEMBER zset [picks [WITHSCORES]]
        ZSCAN zset 0 [MATCH pattern] COUNT 1000
    """,
    "geo": f"""
        4x ! GEOADD GEO [NX | XX] [CH] ( longitude latitude place )
        GEOADD zset [NX | XX] [CH] ( longitude latitude member )
        {{GEOPOS | GEOHASH}} {{GEO ( place ) | zset ( member )}}
        GEODIST {{GEO place place | zset member member}} [unit]
        {{GEORADIUS | GEORADIUS_RO}} GEO longitude latitude distance unit {WITH} {NEAREST}
        {{GEORADIUSBYMEMBER | GEORADIUSBYMEMBER_RO}} GEO place distance unit {WITH} {NEAREST}
        GEORADIUS GEO longitude latitude distance unit {NEAREST} {{STORE | STOREDIST}} zset
        3x GEOSEARCH {{GEO | GEO | GEO | NOWHERE}} {AREA} {NEAREST} {WITH}
        GEOSEARCHSTORE zset {{GEO | GEO | NOWHERE}} {AREA} {NEAREST} [STOREDIST]
    """,
    "sort": f"""
        3x {{RPUSH list | SADD set}} ( {{0 | 1 | 2 | number}} )
        {{ZADD zset ( number count ) | MSET ( counter number ) | HSET hash 'a number}}
        3x {{SORT | SORT_RO}} {SORTED} [ALPHA | BY {{n* | h*->a}}] {PAGE} {FETCH}
        SORT {SORTED} [ALPHA | BY n*] {PAGE} {FETCH} STORE list
        ! SORT {SORTED} BY nosort {PAGE} {FETCH} STORE list
        ! DEL l0 ; RPUSH l0 ( count 0 ) ; SORT l0 {{BY nosort {PAGE} | BY s* ALPHA}}
    """,
    "streams": f"""
        6x XADD stream {{rising | rising | id}} ( member value )
        XADD stream [NOMKSTREAM] {REFERENCES} [{TRIM} [LIMIT count]] rising member value
        ! XADD CLOCKED [IDMP consumer member | IDMPAUTO consumer] * member member ; XLEN CLOCKED
        {{XLEN stream | XDEL stream ( id )}}
        XDELEX stream {REFERENCES} IDS < id >
        XTRIM stream {TRIM} [LIMIT count] {REFERENCES}
        2x {{XRANGE | XREVRANGE}} stream limit limit [COUNT count]
        XREAD [COUNT count] [BLOCK 1] STREAMS {{stream {{id | $ | +}} | stream stream id id}}
        XSETID stream rising [ENTRIESADDED offset] [MAXDELETEDID id]
        XCFGSET stream [IDMP-DURATION 5000] [IDMP-MAXSIZE count]
        2x XGROUP CREATE stream group {{0 | id | $}} [MKSTREAM] [ENTRIESREAD count]
        XGROUP {{SETID stream group {{id | $}} [ENTRIESREAD count] | DESTROY stream g1}}
        XGROUP {{CREATECONSUMER | DELCONSUMER}} stream group consumer
        4x XREADGROUP GROUP group consumer [COUNT count] [NOACK] STREAMS stream {{'> | '> | id}}
        XREADGROUP GROUP group consumer [BLOCK 1] CLAIM 100000000 STREAMS stream '>
        XACK stream group ( id )
        XACKDEL stream group {REFERENCES} IDS < id >
        XNACK stream group {{SILENT | FAIL | FATAL}} IDS < id > [RETRYCOUNT count] [FORCE]
        XPENDING stream group [[IDLE idle] limit limit count [consumer]]
        ! XCLAIM stream group consumer idle ( id ) [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]
        ! XAUTOCLAIM stream group consumer idle limit [COUNT count] [JUSTID]
        2x XINFO {{STREAM stream [FULL [COUNT count]] | GROUPS stream | CONSUMERS stream group}}
    """,
    "arrays": """
        3x {ARSET array slot ( value ) | ARMSET array ( slot {value | integer} )}
        2x {ARINSERT array | ARRING array count} ( value )
        {ARGET | ARSEEK} array slot
        {ARMGET | ARDEL} array ( slot )
        {ARCOUNT | ARLEN | ARNEXT} array
        ARDELRANGE array ( slot slot )
        ARGETRANGE array offset offset
        ARSCAN array slot slot [LIMIT count]
        ARLASTITEMS array count [REV]
        AROP array slot slot {SUM | MIN | MAX | AND | OR | XOR | USED | MATCH member}
        ARGREP array slot slot ( {EXACT member | MATCH member | GLOB pattern} ) [AND | OR] [NOCASE]
        ARGREP array {- | slot} {+ | slot} RE regex [LIMIT count] [WITHVALUES] [NOCASE]
    """,
    "scripts": """
        6x ! {EVAL | EVAL_RO} script 1 key member number
        {EVALSHA | EVALSHA_RO} digest count key
        ! SCRIPT LOAD script
        ! FUNCTION LOAD [REPLACE] library
        {FCALL | FCALL_RO} {push | kind | absent} 1 key ( member )
        FUNCTION DELETE differential
    """,
    "transactions": """
        3x ! WATCH ( key )
        ! {UNWATCH | EXEC | DISCARD}
        ! MULTI ; {MULTI | WATCH key | NONESUCH | GET} ; INCR counter ; {EXEC | DISCARD}
    """,
}

"""What monitoring tools and cluster clients need of a server."""

from servers import wait_until


def test_info_identifies_the_server(redis_server, wire):
    assert wire("INFO nonesuch") == b"$0\r\n\r\n"
    assert b"\r\n# Modules\r\n" in wire("INFO modules")
    info = redis_server.client().info()
    assert info["redis_version"].startswith("8.8.")
    assert (info["redis_mode"], info["role"]) == ("standalone", "master")
    assert (info["loading"], info["cluster_enabled"]) == (0, 0)
    assert info["maxmemory_policy"] == "noeviction"


def test_info_identifies_a_cluster_node(redis_cluster):
    info = redis_cluster.master_of("k").client().info()
    assert (info["redis_mode"], info["cluster_enabled"]) == ("cluster", 1)


def test_redirects_name_the_announced_port(redis_cluster, dial):
    owner = redis_cluster.master_of("foo")
    other = next(node for node in redis_cluster.masters() if node is not owner)
    announced = owner.ports[-1]  # Any port of ours will do: nobody dials it.
    wire = dial(other)
    owner.call("CONFIG", "SET", "cluster-announce-port", announced)
    try:
        wait_until(lambda: wire("GET foo") == b"-MOVED 12182 127.0.0.1:%d\r\n" % announced)
        slots = other.call("CLUSTER", "SLOTS")
        assert [master[1] for low, high, master, *_ in slots if low <= 12182 <= high] == [announced]
    finally:
        redis_cluster.stop()

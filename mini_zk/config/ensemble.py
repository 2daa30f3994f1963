"""The settings for storage and replication, with the member list and `myid`."""

import re
from os.path import join

from mini_zk.config.properties import Line, Properties, parse_lines, read_text
from mini_zk.zab.config_files import OUTSIDER_KEY
from mini_zk.zab.interface import Settings
from mini_zk.zab.membership import (
    Member,
    Membership,
    is_membership_key,
    parse_member,
    parse_membership,
)
from servers.core.host import Fatal
from servers.core.storage import Disk


def read_ensemble(properties: Properties, disk: Disk, config_path: str) -> Settings:
    data_dir = properties.literal("dataDir")
    if not data_dir:
        raise properties.error("dataDir", "is not set")
    properties.choice("electionAlg", ("3",))
    properties.choice("peerType", ("participant", "observer"))  # The `server.N` line decides.
    standalone_enabled = properties.flag("standaloneEnabled", True)
    membership = _read_membership(properties, disk, standalone_enabled)
    for key in ("initLimit", "syncLimit"):
        if membership is not None and properties.line(key) is None:
            raise properties.error(key, "is not set, and an ensemble needs it")
    my_id = 0 if membership is None else _read_my_id(disk, join(data_dir, "myid"))
    return Settings(
        data_dir=data_dir,
        data_log_dir=properties.literal("dataLogDir") or data_dir,
        my_id=my_id,
        membership=membership,
        me=_read_own_entry(properties, membership, my_id),
        config_path=config_path,
        tick_ms=properties.number("tickTime", 3000, low=1, high=100_000_000),
        init_limit=properties.number("initLimit", 10, low=1),
        sync_limit=properties.number("syncLimit", 5, low=1),
        reconfig_enabled=properties.flag("reconfigEnabled", False),
        standalone_enabled=standalone_enabled,
        listen_on_all_ips=properties.flag("quorumListenOnAllIPs", False),
        force_sync=properties.flag("forceSync", True),
        snap_count=max(2, properties.number("snapCount", 100_000)),
        snap_size_limit_bytes=properties.number("snapSizeLimitInKb", 4 << 20, low=-1) << 10,
        prealloc_bytes=properties.number("preAllocSize", 65536) << 10,
        snap_retain_count=max(3, properties.number("autopurge.snapRetainCount", 3)),
        purge_interval_hours=max(0, properties.number("autopurge.purgeInterval", 0, low=-1)),
        commit_log_count=properties.number("commitLogCount", 500),
        max_buffer=properties.number("jute.maxbuffer", 0xFFFFF, low=1024, high=1 << 30),
        trust_empty_snapshot=properties.flag("snapshot.trust.empty", False),
    )


def _read_membership(
    properties: Properties, disk: Disk, standalone_enabled: bool
) -> Membership | None:
    lines = [
        line
        for prefix in ("server.", "group.", "weight.")
        for line in properties.starting_with(prefix)
    ]
    source, version = properties.source, 0
    if dynamic_path := properties.literal("dynamicConfigFile"):
        if lines:
            raise lines[0].error("belongs in the dynamicConfigFile")
        source = dynamic_path
        lines = parse_lines(read_text(disk, source), source)
        if suffix := re.search(r"\.([0-9a-fA-F]{1,15})$", source):
            version = int(suffix[1], 16)
    if not lines and standalone_enabled:
        return None
    membership = _parse_members(lines, source, version)
    if len(membership.voters) > 1 or not standalone_enabled:
        return membership
    if len(membership.members) > 1:
        raise Fatal(f"{source}: observers of a single participant need standaloneEnabled=false")
    return None


def _parse_members(lines: list[Line], source: str, version: int) -> Membership:
    for line in lines:
        if not is_membership_key(line.key.lower()):
            raise line.error("only server, group and weight lines belong here")
        try:
            if line.key.lower().startswith("server."):
                parse_member(line.key.lower(), line.value)
        except ValueError as error:
            raise Fatal(f"{line.place}: {error}") from None
    try:
        return parse_membership([(line.key.lower(), line.value) for line in lines], version)
    except ValueError as error:
        raise Fatal(f"{source}: {error}") from None


def _read_own_entry(
    properties: Properties, membership: Membership | None, my_id: int
) -> Member | None:
    line = properties.line(OUTSIDER_KEY)
    if membership is None:
        return None
    if my_id in membership.members or line is None:
        return membership.members.get(my_id)
    try:
        return parse_member(f"server.{my_id}", line.value)
    except ValueError as error:
        raise line.error(str(error)) from None


def _read_my_id(disk: Disk, path: str) -> int:
    text = read_text(disk, path).strip()
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise Fatal(f"{path}:1: expected this server's number, not {text[:40]!r}")
    return int(text)

"""What the process uses of the machine."""

import os
import resource
import sys
from typing import Final

from servers.core.host import Usage

_WANTED_DESCRIPTORS: Final = 10_240 if sys.platform == "darwin" else 1_048_576


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    unlimited = hard == resource.RLIM_INFINITY
    wanted = _WANTED_DESCRIPTORS if unlimited else min(hard, _WANTED_DESCRIPTORS)
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def measure_usage() -> Usage:
    own = resource.getrusage(resource.RUSAGE_SELF)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    page = resource.getpagesize()
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    peak = resident = own.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    try:
        if sys.platform == "linux":
            with open("/proc/self/statm", "rb") as statm:
                resident = int(statm.read().split()[1]) * page
        descriptors = len(os.listdir("/dev/fd"))
    except OSError:
        descriptors = limit  # Looking takes a descriptor, and none is left.
    return Usage(
        pid=os.getpid(),
        resident_bytes=resident,
        peak_resident_bytes=max(peak, resident),
        machine_bytes=os.sysconf("SC_PHYS_PAGES") * page,
        user_cpu_s=own.ru_utime,
        system_cpu_s=own.ru_stime,
        children_user_cpu_s=children.ru_utime,
        children_system_cpu_s=children.ru_stime,
        open_descriptors=descriptors,
        max_descriptors=limit,
    )

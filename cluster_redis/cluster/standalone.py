"""What a node outside a cluster has of it."""

from cluster_redis.cluster.commands.table import declare
from cluster_redis.cluster.migrate.command import Migrate
from cluster_redis.cluster.migrate.safeguards import Safeguards
from cluster_redis.config.settings import ConfigError
from cluster_redis.engine.parts import Engine


def install_standalone(engine: Engine) -> None:
    """MIGRATE works; the other commands say that cluster support is disabled."""
    if engine.config.cluster_sync_replication:
        raise ConfigError("cluster-sync-replication needs cluster-enabled yes")
    engine.commands.add(declare({}))
    Migrate(engine, Safeguards())

"""ZooKeeper's settings that this server does not act on: the harmless and the refused."""

from fnmatch import fnmatchcase
from typing import Final

from mini_zk.config.properties import Line, Properties
from servers.core.log import Log

# These tune threads, caches, queues and timers of the Java server, or qualify a refused feature.
NO_EFFECT: Final = """
    admin.httpVersion advancedFlowControlEnabled audit.impl.class bitHashCacheSize clientCnxnSocket
    clientPortListenBacklog clientTcpKeepAlive cnxTimeout commitProcessor.* connection_throttle_*
    connectToLearnerMasterLimit digest.enabled electionPortBindRetry enableEagerACLCheck
    fastleader.* flushDelay follower.skipLearnerRequestToNextProcessor forceSnapshotSync
    forward_learner_requests_to_commit_processor_disabled fsync.warningthresholdms
    globalOutstandingLimit intBufferStartingSizeBytes jaasLoginRenew jmx.* jute.maxbuffer.extrasize
    jvm.pause.* kerberos.* largeRequest* leader.* leaderConnectDelayDuringRetryMs learner.*
    maxBatchSize maxConcurrent*Syncs maxGetChildrenResponseCacheSize maxInProcessingDeadWatchers
    maxResponseCacheSize maxTimeToWaitForEpoch maxWriteQueuePollTime messageTracker.*
    metricsProvider.* multiAddress.* netty.* nio.* observer.* observerMaster.sizeLimit
    outstandingHandshake.limit pathStats.* quorum.auth.* quorum.cnxn.threads.size
    quorumCnxnTimeoutMs request_stale_* request_throttle* requireClientAuthScheme
    serverCnxnFactory snapshotSizeFactor ssl.handshakeDetectionTimeoutMillis
    ssl.hostnameVerification ssl.quorum.* ssl.trustStore.password* sslQuorumReloadCertFiles
    syncEnabled tcpKeepAlive throttled_op_wait_time txnLogSizeLimitInKb watcherClean*
    watchManagerName
"""

# Refused when they are turned on.
REFUSED_FLAGS: Final = {
    "admin.forceHttps": "HTTPS on the AdminServer",
    "admin.portUnification": "HTTPS on the AdminServer",
    "audit.enable": "the audit log",
    "client.portUnification": "TLS and plain text on one port",
    "emulate353TTLNodes": "the TTL format of ZooKeeper 3.5.3",
    "portUnification": "quorum TLS",
    "quorum.auth.enableSasl": "quorum SASL",
    "quorum.auth.learnerRequireSasl": "quorum SASL",
    "quorum.auth.serverRequireSasl": "quorum SASL",
    "ssl.crl": "certificate revocation",
    "ssl.ocsp": "certificate revocation",
    "sslQuorum": "quorum TLS",
}

# Refused when they have a value.
REFUSED_VALUES: Final = {
    "java.security.krb5.conf": "Kerberos",
    "letAnySaslUserDoX": "a wildcard SASL user",
    "observerMasterPort": "serving observers from followers",
    "oraclePath": "the quorum oracle",
    "snapshot.compression.method": "writing compressed snapshots",
    "ssl.ciphersuites": "choosing cipher suites",
    "ssl.context.supplier.class": "a Java class as the source of TLS contexts",
}


def refuse_unsupported(properties: Properties) -> None:
    for key, feature in REFUSED_FLAGS.items():
        if properties.flag(key, False):
            raise properties.error(key, f"{feature} is not supported")
    for key, feature in REFUSED_VALUES.items():
        if properties.text(key):
            raise properties.error(key, f"{feature} is not supported")
    for key in ("datadir.autocreate", "db.autocreate"):
        if not properties.flag(key, True):
            raise properties.error(key, "turning this off is not supported")


def report_unknown(properties: Properties, log: Log) -> None:
    """ZooKeeper accepts any key, so real files hold strays. Call this after reading the rest."""
    for key, line in properties.unread().items():
        if not any(fnmatchcase(key, pattern) for pattern in NO_EFFECT.lower().split()):
            _report(properties, key, line, log)


def _report(properties: Properties, key: str, line: Line, log: Log) -> None:
    from difflib import get_close_matches

    for meant in get_close_matches(key, properties.asked, n=1, cutoff=0.9):
        raise line.error(f"unknown setting; did you mean {properties.asked[meant]}?")
    log.warning(f"{line.place}: {line.key}: unknown setting, ignored")

"""The CLIENT subcommands for client-side caching."""

from itertools import pairwise

from cluster_redis.engine.call import Call
from cluster_redis.engine.client import Client
from cluster_redis.engine.clients import Clients
from cluster_redis.engine.containers import FOR_CLIENTS, Subcommand
from cluster_redis.pubsub.tracking import Tracker, Tracking
from cluster_redis.resp.errors import CommandError, syntax_error
from cluster_redis.resp.reply import OK, Reply, Set, map_of
from cluster_redis.text.numbers import parse_int


class TrackingCommands:
    def __init__(self, tracking: Tracking, clients: Clients) -> None:
        self._tracking = tracking
        self._clients = clients

    def tracking(self, call: Call, argv: list[bytes]) -> Reply:
        wanted = self._parse_options(call.client, argv[3:])
        if argv[2].lower() == b"off":
            self._tracking.disable(call.client)
            return OK
        if argv[2].lower() != b"on":
            raise syntax_error()
        earlier = self._tracking.trackers.get(call.client.id)
        _check_modes(wanted, earlier)
        if wanted.broadcasts:
            kept = [] if earlier is None else earlier.prefixes
            _check_overlaps(wanted.prefixes, kept)
            wanted.prefixes = sorted({*kept, *(wanted.prefixes or [b""])})
        self._tracking.enable(wanted)
        return OK

    def _parse_options(self, client: Client, options: list[bytes]) -> Tracker:
        tracker = Tracker(client)
        at = 0
        while at < len(options):
            option = options[at].lower()
            at += 1
            if option == b"redirect" and at < len(options):
                self._redirect(tracker, options[at])
                at += 1
            elif option == b"prefix" and at < len(options):
                tracker.prefixes.append(options[at])
                at += 1
            elif option == b"bcast":
                tracker.broadcasts = True
            elif option == b"optin":
                tracker.opts_in = True
            elif option == b"optout":
                tracker.opts_out = True
            elif option == b"noloop":
                tracker.skips_own_writes = True
            else:
                raise syntax_error()
        return tracker

    def _redirect(self, tracker: Tracker, raw_id: bytes) -> None:
        if tracker.redirect_id:
            raise CommandError("ERR A client can only redirect to a single other client")
        tracker.redirect_id = parse_int(raw_id)
        if tracker.redirect_id not in self._clients.by_id:
            raise CommandError("ERR The client ID you want redirect to does not exist")

    def caching(self, call: Call, argv: list[bytes]) -> Reply:
        tracker = self._tracking.trackers.get(call.client.id)
        if tracker is None:
            raise CommandError(
                "ERR CLIENT CACHING can be called only when the client is in tracking mode with "
                "OPTIN or OPTOUT mode enabled"
            )
        answer = argv[2].upper()
        if answer not in (b"YES", b"NO"):
            raise syntax_error()
        if not (tracker.opts_in if answer == b"YES" else tracker.opts_out):
            raise CommandError(
                b"ERR CLIENT CACHING %b is only valid when tracking is enabled in %b mode."
                % (answer, b"OPTIN" if answer == b"YES" else b"OPTOUT")
            )
        tracker.caching_given = True
        return OK

    def getredir(self, call: Call, argv: list[bytes]) -> Reply:
        tracker = self._tracking.trackers.get(call.client.id)
        return -1 if tracker is None else tracker.redirect_id

    def trackinginfo(self, call: Call, argv: list[bytes]) -> Reply:
        tracker = self._tracking.trackers.get(call.client.id)
        if tracker is None:
            return map_of({"flags": Set([b"off"]), "redirect": -1, "prefixes": []})
        flags = {
            b"on": True,
            b"bcast": tracker.broadcasts,
            b"optin": tracker.opts_in,
            b"caching-yes": tracker.opts_in and tracker.caching_given,
            b"optout": tracker.opts_out,
            b"caching-no": tracker.opts_out and tracker.caching_given,
            b"noloop": tracker.skips_own_writes,
            b"broken_redirect": tracker.redirect_broken,
        }
        return map_of(
            {
                "flags": Set([flag for flag, is_set in flags.items() if is_set]),
                "redirect": tracker.redirect_id,
                "prefixes": list(tracker.prefixes),
            }
        )

    def subcommands(self) -> list[Subcommand]:
        usage = "TRACKING (ON|OFF) [REDIRECT <id>] [BCAST] [PREFIX <p> ...] [OPTIN|OPTOUT] [NOLOOP]"
        return [
            Subcommand(usage, self.tracking, -3, FOR_CLIENTS, "Asks to be told of changed keys."),
            Subcommand(
                "CACHING (YES|NO)",
                self.caching,
                3,
                FOR_CLIENTS,
                "Opts the next command in to or out of tracking.",
            ),
            Subcommand("GETREDIR", self.getredir, 2, FOR_CLIENTS, "Says where invalidations go."),
            Subcommand(
                "TRACKINGINFO",
                self.trackinginfo,
                2,
                FOR_CLIENTS,
                "Describes this connection's tracking.",
            ),
        ]


def _check_modes(wanted: Tracker, earlier: Tracker | None) -> None:
    if wanted.prefixes and not wanted.broadcasts:
        raise CommandError("ERR PREFIX option requires BCAST mode to be enabled")
    if earlier is not None and earlier.broadcasts != wanted.broadcasts:
        raise _cannot_switch("BCAST mode on/off")
    if wanted.broadcasts and (wanted.opts_in or wanted.opts_out):
        raise CommandError("ERR OPTIN and OPTOUT are not compatible with BCAST")
    if wanted.opts_in and wanted.opts_out:
        raise CommandError("ERR You can't specify both OPTIN mode and OPTOUT mode")
    if earlier is not None and (
        (wanted.opts_in and earlier.opts_out) or (wanted.opts_out and earlier.opts_in)
    ):
        raise _cannot_switch("OPTIN/OPTOUT mode")


def _cannot_switch(mode: str) -> CommandError:
    return CommandError(
        f"ERR You can't switch {mode} before disabling tracking for this client, and then "
        "re-enabling it with a different mode."
    )


def _check_overlaps(given: list[bytes], kept: list[bytes]) -> None:
    """In sorted order, a prefix that starts any other starts the next."""
    every = kept + given
    for first, second in pairwise(sorted(range(len(every)), key=lambda at: every[at])):
        older, newer = min(first, second), max(first, second)
        if newer < len(kept) or not every[second].startswith(every[first]):
            continue
        if older < len(kept):
            words = (every[newer], b"an existing", every[older])
        else:
            words = (every[older], b"another provided", every[newer])
        raise CommandError(
            b"ERR Prefix '%b' overlaps with %b prefix '%b'. Prefixes for a single client must not "
            b"overlap." % words
        )

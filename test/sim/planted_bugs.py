#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Plants bugs in a copy of the transport, one at a time: the quick set must catch each."""
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Optional

SOURCE = Path(__file__).resolve().parents[2]
PROGRAMS = [f"test/sim/{name}_test" for name in ("requester", "responder", "scenario", "window")]

# What goes wrong, the file under lib/transport, the right code and the wrong.
BUGS = [
    ("the ICRC is not checked", "transport.c", "!icrc_is_valid(packet)", "false"),
    ("PSNs are compared without wrapping", "responder/responder.c",
     "psn_before(headers->psn, responder->expected_psn)", "headers->psn < responder->expected_psn"),
    ("an ACK completes a READ", "requester/ack.c",
     " && !replay_oldest(replay)->awaits_response", ""),
    ("a NAK acknowledges its own PSN", "requester/ack.c",
     "if (acknowledge_up_to(qp, index, false))", "if (acknowledge_up_to(qp, index + 1, false))"),
    ("a gap in a READ is asked for at the request's address", "requester/requester.c",
     "sent.headers.va += sent.len;", ""),
    ("a later gap in a READ request is asked for first", "requester/resend.c",
     "if (!follows_gap(replay, scoreboard->cursor))", "if (true)"),
    ("a part of a READ is asked for before the whole has arrived", "requester/resend.c",
     "if (must_repeat_whole(qp, index, entry))", "if (false)"),
    ("a QP that is granted window is not woken", "congestion/peer.c",
     "peer->transport->on_ready(first);", ""),
    ("a stalled QP keeps the window", "congestion/peer.c", "share->stalled ? 0 : ", ""),
    ("a resend reads from the start of its source", "requester/requester.c",
     "sent.source_offset = (uint16_t)at;", ""),
    ("a source is never freed", "queue/replay.c", "rte_pktmbuf_free_seg(source);", "{}"),
    ("a duplicate is not acknowledged", "responder/responder.c",
     "packet->traits && !qp->responder.responses.ack_due", "false"),
    ("reordered packets outlast their place", "responder/responder.c",
     "reorder_trim(&responder->reorder, qp->transport, responder->expected_psn);", ""),
    ("reordered packets are used unasked", "responder/responder.c",
     "responder->sacks |= headers->becn;", "responder->sacks = true;"),
    ("a message completes before it is stored", "responder/delivery.c",
     "transport_flush_writes(qp->transport);", ""),
    ("the timers stop at a partial ACK", "requester/retry.c",
     "replay_count(&qp->requester.replay) && !retry_in_rnr_wait(retry)", "false"),
    ("receives are not flushed", "qp/error.c", "recv_queue_available(qp->rq)", "0"),
    ("a fence does not wait", "requester/requester.c", "& IBV_SEND_FENCE", "& 0"),
]


def run(*command: object, timeout: Optional[float] = None) -> bool:
    try:
        return subprocess.run(list(map(str, command)), capture_output=True,
                              timeout=timeout).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def first_to_fail(build: Path) -> Optional[str]:
    for program in PROGRAMS:
        if not run("ninja", "-C", build, program):
            sys.exit(f"{program} does not build")
        if not run(build / program, timeout=300):
            return program
    return None


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        tree, build = Path(scratch, "tree"), Path(scratch, "build")
        shutil.copytree(SOURCE, tree, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
        if not run("meson", "setup", "-Dwerror=false", "-Ddebug=false", build, tree):
            sys.exit("meson setup failed")
        if failed := first_to_fail(build):
            sys.exit(f"{failed} fails with no bug planted")

        for name, file, right, wrong in BUGS:
            path = tree / "lib/transport" / file
            original = path.read_text()
            if original.count(right) != 1:
                sys.exit(f"{name}: {file} must hold this once: {right}")
            path.write_text(original.replace(right, wrong))
            catcher = first_to_fail(build)
            path.write_text(original)
            missed += not catcher
            print(f"{name}: {f'caught by {catcher}' if catcher else 'MISSED'}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

# SPDX-License-Identifier: BSD-3-Clause
"""CE marks bring CNPs, and CNPs bring pacing."""
import time

from harness.mix import mix_command

LINK_RATE = 100e9


def start_marked_transfer(lab, build, options):
    pair = lab.memif(options)
    pair.client.uroce("impair mark")
    _, program = pair.start(mix_command(build, "-w -q 1 -r 1000000"))
    return pair, program


def rate(host):
    return host.device()["qps"][0]["paced_bits_per_second"]


def test_the_sender_of_marked_packets_slows_down_until_they_stop(lab, build):
    (receiver, sender), program = start_marked_transfer(lab, build, "")
    program.wait_for(lambda: sender.counters()["rx_cnp"], "a CNP")
    program.wait_for(lambda: (rate(sender) or LINK_RATE) < LINK_RATE, "a lower rate")
    assert receiver.counters()["tx_cnp"] > 0 and rate(receiver) is None
    sender.uroce("impair off")
    program.wait_for(lambda: rate(sender) is None, "the end of pacing")


def test_cnps_can_be_made_rare_and_be_ignored(lab, build):
    start = time.monotonic()
    (receiver, sender), program = start_marked_transfer(
        lab, build, "--congestion none --cnp-interval 100000")
    program.wait_for(lambda: sender.counters()["rx_cnp"] >= 3 and
                     receiver.counters()["rx_ce_marks"] > 2000, "many marks")
    assert rate(sender) is None
    assert receiver.counters()["tx_cnp"] <= 1 + 10 * (time.monotonic() - start)

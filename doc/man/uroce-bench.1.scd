uroce-bench(1)

# NAME

uroce-bench - measure latency, bandwidth and message rate between two hosts

# SYNOPSIS

*uroce bench* [_OPTIONS_]

*uroce bench* _ADDRESS_ [_OPTIONS_]

# DESCRIPTION

Without an _ADDRESS_, waits for one peer, serves its run and ends. With one, drives
a run against the peer that waits there, and prints the results. Both ends use the
running daemon, and meet over RoCE alone.

A run is one reliable connection. Each test warms up for a tenth of its time. Then
the buffers get fresh data, the test is timed, and what it left in the destination
is compared with the source. All messages of a test use the same buffers.

*latency*
	One message at a time, of 8 bytes. A *send* is echoed and counts for half of
	its round trip; a *read* counts for all of it. The median and the 99th
	percentile are of the last 1,048,576 messages.

*bandwidth*
	A stream of *write*, then of *read*, of 64 KiB. About 16 MiB is kept in the
	queue, in 4 to 4096 messages. The figure counts payload only, from the first
	post to the last completion.

*rate*
	The same with *write* of 64 bytes.

Three phases are timed apart: allocating, touching and registering the driver's
memory; connecting, which includes the waiter's registration; and disconnecting,
deregistering and freeing.

# OPTIONS

A size may end in *K*, *M* or *G*, and is at most 1G.

## With an ADDRESS

*--test* *latency*|*bandwidth*|*rate*, *--operation* *send*|*write*|*read*
	Run only the tests that match.

*--size* _BYTES_
	The size of a message, in every test.

*--seconds* _N_
	The time for each row of the table. The default is 1.

*--heap*
	Use ordinary memory at both ends, which a daemon reaches through the kernel.
	The default is memory from *uroce_alloc*(), which it maps.

*--json*
	Print one object, with *memory*, *verified*, *phases* and a member
	_TEST_._OPERATION_ for each row. A row has *bytes*, *messages* and *seconds*,
	and either *mean_us*, *median_us* and *p99_us*, or *gbps* and
	*messages_per_second*.

## Without

Any host that can reach the device may drive a run. One that asks for more than
these limits is refused, and one that overruns its time by 30 seconds is cut off.

*--max-size* _BYTES_
	The largest message, and so the memory that a peer gets. The default is 64M.

*--max-seconds* _N_
	The longest run. The default is 600.

## At either end

*--cm-port* _N_
	The connection manager's port at which the ends meet. The default is 7470.

*--wait* _SECONDS_
	How long the other end may take to start. The default is 300, or 2 with an
	_ADDRESS_.

*--timeout* _SECONDS_
	How long the peer may be silent. The default is 5.

*--device* _NAME_
	The device. The default is the daemon's first.

*--socket* _PATH_
	The daemon's socket; *uroce*(1) gives the default.

# EXIT STATUS

0 if the run was completed and its data was right, 1 if not, and 2 for bad options.

# EXAMPLES

```
uroce bench                 # on 192.0.2.1
uroce bench 192.0.2.1       # on another host
uroce bench 192.0.2.1 --test bandwidth --json | jq .bandwidth.write.gbps
```

With the engine inside the program, and no daemon:

```
uroce run --in-process --port udp:eth0 -- uroce bench 192.0.2.1
```

# SEE ALSO

*uroce*(1), *uroce-doctor*(1), *uroce-status*(1), *uroced*(8)

uroce-run(1)

# NAME

uroce-run - run a verbs program on a uroce device

# SYNOPSIS

*uroce run* [_OPTION_...] *--* _PROGRAM_ [_ARGUMENT_...]

# DESCRIPTION

Starts _PROGRAM_ with uroce's libibverbs and librdmacm in place of rdma-core's.
It needs no rebuilding, and sees uroce's devices and no others, as do its
children. Signals and standard streams are the program's.

With no options it uses the daemon that is running. If there is none, a user's
programs share one on the *loop* port, at 127.0.0.1, which *uroce status* finds.

*uroce run* returns when the program does. A daemon that it has started lasts
until the program's descendants have ended too, as have all others who share it.

Standard error also gets the reason for each verb of the program's that is
refused, and for each of its QPs that fails or is stuck. Refusals that may be on
purpose are shown only if the program fails.

# OPTIONS

*--socket* _PATH_
	The daemon's socket; *uroce*(1) gives the default. It is an error if no
	daemon listens there. A private daemon listens there itself.

*--in-process*
	Run the engine inside the program instead of in a private daemon. This is
	the fastest way.

*--require-rdma*
	Fail unless a QP of the program or of a descendant has sent or received
	something by the time the program ends, and say how far it came. Others'
	traffic on the same daemon does not count; that of a *uroce run* inside this
	one does.

*--port* _SPEC_, and any other option of *uroced*(8)
	Give the program a private daemon with these options. It reads no file but
	*--config*. So *--port loop* keeps the program to itself.

*--port udp*[*:*_IFACE_]
	The same, but one user's programs that name the same interface and *--ip*
	share the daemon. All must give the same settings, as flags or in a file.
	Its own log goes to the oldest program's standard error. With
	*--in-process* nothing is shared, so an address serves one program.

# ENVIRONMENT

The program gets *LD_PRELOAD*, *LD_LIBRARY_PATH*, *UROCE_SOCKET* and
*UROCE_RUN*, by which the daemon knows its descendants. Static and
setuid programs ignore them, and can't use uroce, nor can those that load
libibverbs by its full path. *sudo*(8) removes them, so put it before *uroce run*.

*ASAN_OPTIONS* gains *verify_asan_link_order=0*, without which a program that
links AddressSanitizer's runtime does not start.

These make MPI and UCX use RDMA. Each is left out if you have set it, in the
environment, in _~/.openmpi/mca-params.conf_ or in a _ucx.conf_ of your own. All
are left out for a rank that has a *loop* port to itself.

```
OMPI_MCA_pml= OMPI_MCA_osc= OMPI_MCA_opal_common_ucx_devices=any
UCX_TLS=^sm UCX_TCP_PUT_ENABLE=n UCX_FENCE_MODE=weak
UCX_WARN_UNUSED_ENV_VARS=n
MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_OFI_ENABLE_ATOMICS=0
```

A preloaded library redirects _/sys/class/infiniband_, _/sys/class/infiniband_verbs_
and _/dev/infiniband_ to files that the daemon keeps in _SOCKET.sysfs_.

# EXIT STATUS

The program's: 127 if it is not found, and 126 if it can't be executed. 1 if it
succeeds but falls short of *--require-rdma*. Before it starts, 1 if there is no
daemon to be had and 2 for a wrong command line.

# EXAMPLES

List the devices:

```
uroce run -- ibv_devinfo
```

Serve one test to another host, and look at its daemon meanwhile. GID 1 is the
interface's IPv4 address:

```
uroce run --port udp -- ib_write_bw -x 1 &
uroce run --port udp -- uroce status
```

Start the ranks of an MPI job:

```
mpirun uroce run --port udp:eth0 -- ./solver
```

# SEE ALSO

*uroce*(1), *uroced*(8), and _ci.md_, _verbs.md_ and _embedding.md_ in the manual

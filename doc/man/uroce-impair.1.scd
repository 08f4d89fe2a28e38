uroce-impair(1)

# NAME

uroce-impair - lose, delay or damage a uroce device's frames on purpose

# SYNOPSIS

*uroce impair* [*--device* _NAME_] [*--socket* _PATH_] [_SPEC_ | *off*]

# DESCRIPTION

Replaces the impairment of a running daemon's device, or with no _SPEC_ shows it.
Only the daemon's own user or root may change it.

A _SPEC_ is up to 8 rules with *;* between them. A rule is effects and conditions
with *,* between them. *seed=*_N_ (1 by default) may stand anywhere, and makes the
same choices for the same sequence of frames on a worker. *uroced --impair* _SPEC_
sets one from the start.

# OPTIONS

*--device* _NAME_
	The device. The default is the daemon's first.

*--socket* _PATH_
	The daemon's socket; *uroce*(1) gives the default.

# EFFECTS

A bare name means 100%. They are counted in *impair_lost*, *impair_duplicated*,
*impair_reordered*, *impair_corrupted*, *impair_marked* and *impair_delayed*. A worker
holds back up to 32,768 frames each way; more are lost, as *impair_overflowed*.

*loss=1%*
	Drop the frame.

*duplicate=1%*
	Let it go twice.

*reorder=1%*
	Let the next frame overtake it, if that comes within 1 ms.

*corrupt=1%*
	Flip one bit that the ICRC covers.

*mark=1%*
	Give it a CE mark, if it is ECN-capable.

*delay=2ms*
	Hold it for that long, in *us*, *ms* or *s*, up to 10 s.

# CONDITIONS

A number may be a range, as in *10-19* or *0x10-0x1f*.

*dir=tx*|*rx*|*both*
	Transmitted frames (the default), received ones, or both. A frame within the
	device meets each rule once.

*opcode=*_OPCODE_
	By number, or by a name such as *RC_ACK*.

*qp=*_N_, *psn=*_N_
	The destination QP (1 is the connection manager), and the PSN.

*nth=*_N_
	Only the Nth frame since _SPEC_ was set that meets the rule's other conditions.

# EXAMPLES

```
uroce impair loss=1%,seed=7
uroce impair 'loss,psn=1000,nth=1; delay=5ms,opcode=RC_ACK,dir=rx'
uroce impair off
```

# SEE ALSO

*uroce*(1), *uroce-status*(1), *uroced*(8)

uroce-top(1)

# NAME

uroce-top - watch a daemon's traffic, drops and busiest queue pairs

# SYNOPSIS

*uroce top* [*--interval* _MS_] [*--count* _N_] [*--pid* _PID_] [*--socket* _PATH_]

# DESCRIPTION

Shows how busy each worker of *uroced*(8) is, the latest failure of a QP, each
device's traffic, the counters that are rising, and the busiest QPs. A device's
rates count whole frames since the last report. The columns of QPs are those of
*uroce-status*(1).

On a terminal, *q* quits and any other key renews the screen. What does not fit is
cut off. Into a pipe or a file, it prints one report of up to 20 QPs as plain text.

# OPTIONS

*--interval* _MS_
	Milliseconds between reports. The default is 1000.

*--count* _N_
	Print _N_ reports as plain text, and end.

*--pid* _PID_
	Show only this process's QPs and failures.

*--socket* _PATH_
	The daemon's socket, as for *uroce-status*(1).

# EXIT STATUS

0 on success, 1 if the daemon can't be asked or goes away, 2 for a wrong command
line.

# EXAMPLES

Record a minute:

	uroce top --count 60 >one-minute.txt

# SEE ALSO

*uroce*(1), *uroce-status*(1), *uroced*(8)

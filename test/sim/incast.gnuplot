# SPDX-License-Identifier: BSD-3-Clause
# gnuplot -c test/sim/incast.gnuplot FILE >doc/incast.svg, with the FILE that incast_test wrote.
set terminal svg size 900,520 font 'sans-serif,12' background 'white'
set multiplot layout 2,2
set xlabel 'ms'
set grid
unset key

rows(name) = sprintf('< grep "^%s " %s', name, ARG1)
label(name) = name eq 'dcqcn' ? 'The window and DCQCN' : 'The window alone'
megabytes = 4096 / 1e6

set yrange [0:30]
set ylabel 'MB delivered, each sender'
do for [name in 'dcqcn none'] {
    set title label(name)
    plot for [i=5:36] rows(name) using 2:(column(i) * megabytes) with lines linecolor '#2b6cb0'
}

unset title
set yrange [0:2.1]
set ylabel 'MB queued at the switch'
do for [name in 'dcqcn none'] {
    plot rows(name) using 2:($3 / 1e6) with lines linecolor '#c05621'
}
unset multiplot

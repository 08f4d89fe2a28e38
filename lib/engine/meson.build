# SPDX-License-Identifier: BSD-3-Clause
sources = files('address.c', 'channel.c', 'client.c', 'device.c', 'engine.c', 'gsi.c', 'listener.c',
                'memory.c', 'multicast.c', 'object.c', 'queue_pair.c', 'queues.c', 'requests.c',
                'station.c', 'status.c', 'sysfs.c', 'wheel.c', 'worker.c')
sources += files('account.c', 'bell.c', 'capture.c', 'impair.c', 'station_receive.c',
                 'station_transmit.c')
sources += files('config_file.c', 'option_table.c', 'options.c', 'postpone.c', 'setting.c')
sources += files('exposition.c', 'failures.c', 'log.c', 'metrics.c', 'readings.c', 'telemetry.c')
sources += files('cm_address.c', 'cm_channel.c', 'cm_connect.c', 'cm_id.c', 'cm_ports.c',
                 'cm_resolve.c', 'cm_service.c', 'cm_session.c', 'cm_status.c')
deps = [wire_dep, abi_dep, mem_dep, transport_dep, cm_dep, port_dep, dpdk, jansson, libevent,
        threads]

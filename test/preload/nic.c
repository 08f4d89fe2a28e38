/* SPDX-License-Identifier: BSD-3-Clause */
/* The test NIC's control functions. Those that are missing here fail, as for a port that is absent.
 */
#define ALLOW_EXPERIMENTAL_API /* rte_dev_dma_map() */
#include "nic.h"

#include <dlfcn.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_flow.h>

/* There is one port, whatever its number. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define FOLDER "/sys/bus/pci/devices/0000:00:10.0/"
#define MTU_MAX 9000

struct nic nic = {.lock = PTHREAD_MUTEX_INITIALIZER, .mtu = RTE_ETHER_MTU};

static struct {
	rte_eth_dev_cb_fn function;
	void *arg;
} callbacks[RTE_ETH_EVENT_MAX];

static struct ifreq ask_kernel(unsigned long request)
{
	struct ifreq answer = {.ifr_name = "eth0"};
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);

	INSIST(ioctl(fd, request, &answer) == 0);
	close(fd);
	return answer;
}

/* EAL is not to look for the device. */
int rte_eal_init(int count, char **words)
{
	int (*const real)(int, char **) = (int (*)(int, char **))dlsym(RTLD_NEXT, "rte_eal_init");
	const struct ifreq kernel = ask_kernel(SIOCGIFHWADDR);

	for (int i = 0; i + 1 < count; i++) {
		if (strcmp(words[i], "-a") == 0) {
			words[i] = "--no-pci";
			words[i + 1] = "--iova-mode=va";
		}
	}
	nic.ifindex = if_nametoindex("eth0");
	nic.bifurcated = access(FOLDER "infiniband", F_OK) == 0;
	memcpy(&nic.mac, kernel.ifr_hwaddr.sa_data, sizeof(nic.mac));
	/* The kernel must not take the frames of a NIC that it has given up. */
	nic.mac.addr_bytes[1] ^= !nic.bifurcated;
	if (nic.bifurcated)
		nic.mtu = (uint16_t)ask_kernel(SIOCGIFMTU).ifr_mtu;
	return real(count, words);
}

int rte_eth_dev_get_port_by_name(const char *name, uint16_t *port)
{
	*port = 0;
	return 0;
}

int rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info)
{
	*info = (struct rte_eth_dev_info){
		.device = (struct rte_device *)&nic,
		.driver_name = "net_test",
		.if_index = nic.bifurcated ? nic.ifindex : 0,
		.max_mtu = MTU_MAX,
		.max_rx_queues = NIC_QUEUES,
		.max_tx_queues = NIC_QUEUES,
		.tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM,
		.flow_type_rss_offloads = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP,
	};
	return 0;
}

int rte_eth_dev_adjust_nb_rx_tx_desc(uint16_t port, uint16_t *rx, uint16_t *tx)
{
	*rx = *tx = NIC_RING;
	return 0;
}

int rte_eth_dev_get_mtu(uint16_t port, uint16_t *mtu)
{
	*mtu = nic.mtu;
	return 0;
}

int rte_eth_dev_set_mtu(uint16_t port, uint16_t mtu)
{
	INSIST(!nic.started && !nic.bifurcated && nic.queue_count);
	nic.mtu = mtu;
	return 0;
}

int rte_eth_dev_configure(uint16_t port, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf)
{
	INSIST(!nic.started && !nic.dead && rx == tx);
	INSIST(rx == 1 || (conf->rxmode.mq_mode & RTE_ETH_MQ_RX_RSS_FLAG));
	INSIST(!nic.bifurcated || (nic.isolated && conf->rxmode.mtu == nic.mtu));
	nic.conf = *conf;
	nic.queue_count = rx;
	return 0;
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors, unsigned int node,
			   const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	INSIST(rte_pktmbuf_data_room_size(pool) > RTE_PKTMBUF_HEADROOM + nic.conf.rxmode.mtu);
	nic.queues[queue].pool = pool;
	return 0;
}

int rte_eth_tx_queue_setup(uint16_t port, uint16_t queue, uint16_t descriptors, unsigned int node,
			   const struct rte_eth_txconf *conf)
{
	return 0;
}

int rte_eth_dev_start(uint16_t port)
{
	INSIST(!nic.started && nic.queue_count);
	nic_start_queues();
	nic.started = true;
	return 0;
}

int rte_eth_dev_stop(uint16_t port)
{
	if (nic.started)
		nic_stop_queues();
	nic.started = false;
	nic.rule_count = 0;
	return 0;
}

/* It fails at first, as a VF's does while its PF is down. */
int rte_eth_dev_reset(uint16_t port)
{
	static unsigned int tries;

	rte_eth_dev_stop(port);
	if (nic.dead && tries++ % 2 == 0)
		return -EAGAIN;
	nic.queue_count = 0;
	nic.mtu = nic.bifurcated ? nic.mtu : RTE_ETHER_MTU;
	nic.dead = nic.hung = false;
	return 0;
}

int rte_dev_remove(struct rte_device *device)
{
	for (unsigned int i = 0; i < NIC_RANGES; i++)
		INSIST(!nic.ranges[i].end);
	return 0;
}

int rte_eth_macaddr_get(uint16_t port, struct rte_ether_addr *mac)
{
	*mac = nic.mac;
	return 0;
}

int rte_eth_dev_callback_register(uint16_t port, enum rte_eth_event_type type,
				  rte_eth_dev_cb_fn function, void *arg)
{
	callbacks[type].function = function;
	callbacks[type].arg = arg;
	return 0;
}

static void die_if_asked(const char *file, enum rte_eth_event_type type)
{
	if (unlink(file) < 0)
		return;
	nic.dead = true;
	if (callbacks[type].function)
		callbacks[type].function(0, type, callbacks[type].arg, NULL);
}

int rte_eth_link_get_nowait(uint16_t port, struct rte_eth_link *link)
{
	die_if_asked(FOLDER "reset", RTE_ETH_EVENT_INTR_RESET);
	die_if_asked(FOLDER "removed", RTE_ETH_EVENT_INTR_RMV);
	if (unlink(FOLDER "hang") == 0)
		nic.hung = true;
	*link = (struct rte_eth_link){.link_speed = RTE_ETH_SPEED_NUM_25G, .link_status = 1};
	return 0;
}

int rte_eth_dev_priority_flow_ctrl_set(uint16_t port, struct rte_eth_pfc_conf *conf)
{
	INSIST(nic.conf.rxmode.mq_mode & RTE_ETH_MQ_RX_DCB_FLAG);
	INSIST(conf->fc.mode == RTE_ETH_FC_FULL && conf->fc.pause_time);
	nic.pfc_priorities |= RTE_BIT64(conf->priority);
	return 0;
}

static const struct rte_eth_xstat_name counter_names[] = {
	{"rx_scattered"}, {"tx_chains"}, {"tx_offloads"}, {"pfc_priorities"}, {"dma_ranges"}};

int rte_eth_xstats_get_names(uint16_t port, struct rte_eth_xstat_name *names, unsigned int room)
{
	if (room >= RTE_DIM(counter_names))
		memcpy(names, counter_names, sizeof(counter_names));
	return RTE_DIM(counter_names);
}

int rte_eth_xstats_get(uint16_t port, struct rte_eth_xstat *counters, unsigned int room)
{
	uint64_t values[] = {nic.scattered, nic.chains, nic.conf.txmode.offloads,
			     nic.pfc_priorities, 0};

	for (unsigned int i = 0; i < NIC_RANGES; i++)
		values[RTE_DIM(values) - 1] += nic.ranges[i].end != 0;
	for (unsigned int i = 0; i < RTE_MIN(room, RTE_DIM(values)); i++)
		counters[i] = (struct rte_eth_xstat){i, values[i]};
	return RTE_DIM(values);
}

int rte_dev_dma_map(struct rte_device *device, void *base, uint64_t iova, size_t len)
{
	struct nic_range *unused = NULL;

	INSIST(rte_mem_virt2memseg_list(base) && iova == (uintptr_t)base && iova % 4096 == 0);
	pthread_mutex_lock(&nic.lock);
	for (struct nic_range *range = nic.ranges; range < &nic.ranges[NIC_RANGES]; range++) {
		INSIST(range->end <= iova || range->start >= iova + len);
		unused = range->end ? unused : range;
	}
	INSIST(unused);
	*unused = (struct nic_range){iova, iova + len};
	pthread_mutex_unlock(&nic.lock);
	return 0;
}

int rte_dev_dma_unmap(struct rte_device *device, void *base, uint64_t iova, size_t len)
{
	struct nic_range *range = nic.ranges;

	pthread_mutex_lock(&nic.lock);
	while (range < &nic.ranges[NIC_RANGES - 1] && range->start != iova)
		range++;
	INSIST(range->start == iova && range->end == iova + len && !nic_holds(*range));
	*range = (struct nic_range){0};
	pthread_mutex_unlock(&nic.lock);
	return 0;
}

int rte_flow_isolate(uint16_t port, int set, struct rte_flow_error *error)
{
	INSIST(nic.bifurcated && !nic.queue_count);
	nic.isolated = set;
	return 0;
}

int rte_flow_flush(uint16_t port, struct rte_flow_error *error)
{
	pthread_mutex_lock(&nic.lock);
	nic.rule_count = 0;
	pthread_mutex_unlock(&nic.lock);
	return 0;
}

/* It knows one kind of rule: RoCE to a prefix, spread over all queues. */
struct rte_flow *rte_flow_create(uint16_t port, const struct rte_flow_attr *attr,
				 const struct rte_flow_item pattern[],
				 const struct rte_flow_action actions[],
				 struct rte_flow_error *error)
{
	const struct rte_flow_item_udp *udp = pattern[2].spec;
	const struct rte_flow_action_rss *rss = actions[0].conf;
	struct nic_rule rule = {.ipv6 = pattern[1].type == RTE_FLOW_ITEM_TYPE_IPV6};
	const size_t at = rule.ipv6 ? 24 : 16, len = rule.ipv6 ? 16 : 4;

	INSIST(nic.started && attr->ingress && nic.rule_count < NIC_RULES);
	INSIST(pattern[2].type == RTE_FLOW_ITEM_TYPE_UDP && udp->hdr.dst_port == RTE_BE16(4791));
	INSIST(actions[0].type == RTE_FLOW_ACTION_TYPE_RSS && rss->queue_num == nic.queue_count);
	memcpy(rule.dst, (const uint8_t *)pattern[1].spec + at, len);
	for (size_t i = 0; i < len; i++)
		rule.bits += (unsigned int)__builtin_popcount(
			((const uint8_t *)pattern[1].mask)[at + i]);
	pthread_mutex_lock(&nic.lock);
	nic.rules[nic.rule_count++] = rule;
	pthread_mutex_unlock(&nic.lock);
	return (struct rte_flow *)nic.rules;
}

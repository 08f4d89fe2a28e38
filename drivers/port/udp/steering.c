/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which listener a datagram reaches. A QP follows its packets to a worker, and then sends from that
 * worker's source port. If the kernel hashed those, two ends could chase each other for ever.
 *
 * So a source port says that it is queue N of S, in its two lowest hex digits. An end with R queues
 * takes it on N % R or, if it has several times as many, on one of N, N + S, N + 2S and so on. The
 * reply then comes back to N, or to a queue where it stays. Other peers' ports work as a hash.
 */
#include <linux/filter.h>
#include <rte_random.h>

#include "port/udp/udp.h"

/* RoCE asks for a source port from the dynamic range, of which Linux's own choice covers half. */
#define SOURCE_PORT_MIN 0xc000
#define DIGIT_BITS 4
#define DIGIT_MASK 0xfU
static_assert(PORT_QUEUES_MAX <= DIGIT_MASK + 1, "a queue's number is one digit");

uint16_t udp_pick_source_port(unsigned int queue, unsigned int queues)
{
	const uint16_t any = SOURCE_PORT_MIN | (uint16_t)rte_rand();

	if (queues == 1)
		return any;
	return (uint16_t)(any >> 2 * DIGIT_BITS << 2 * DIGIT_BITS | (queues - 1) << DIGIT_BITS |
			  queue);
}

/* Where this is refused, more packets pass between workers. */
void udp_steer(int fd, bool ipv6, unsigned int queues)
{
	enum {
		PORT,
		SENDERS
	};
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, SKF_NET_OFF + (ipv6 ? IPV6_LEN : IPV4_LEN)),
		BPF_STMT(BPF_ST, PORT),
		/* S */
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, DIGIT_BITS),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, DIGIT_MASK),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 1),
		BPF_STMT(BPF_ST, SENDERS),
		/* X = max(R / S, 1) */
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_IMM, queues),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_LD | BPF_IMM, 1),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		/* X = the other digits % X * S */
		BPF_STMT(BPF_LD | BPF_MEM, PORT),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 2 * DIGIT_BITS),
		BPF_STMT(BPF_ALU | BPF_MOD | BPF_X, 0),
		BPF_STMT(BPF_LDX | BPF_MEM, SENDERS),
		BPF_STMT(BPF_ALU | BPF_MUL | BPF_X, 0),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		/* (N + X) % R */
		BPF_STMT(BPF_LD | BPF_MEM, PORT),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, DIGIT_MASK),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
		BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, queues),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	const struct sock_fprog program = {RTE_DIM(code), code};

	(void)setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program));
}

# SPDX-License-Identifier: BSD-3-Clause
"""uroce beside its peers. contenders.py has the measurements, and rows.py what is compared."""

"""Each kernel's total time in a trace, by Holistic Trace Analysis. It runs in that package's environment."""

import json
import sys
import time

from hta.common.trace import Trace  # type: ignore[import-not-found]

start = time.perf_counter()
# Parsing alone is its quickest way, and the only one that keeps every step and every kernel.
trace = Trace(trace_files={0: sys.argv[1]}, trace_dir="")
trace.parse_traces(use_multiprocessing=False)
events, symbols = trace.traces[0], trace.symbol_table.get_sym_table()
kernels = events[events["cat"].isin([n for n, text in enumerate(symbols) if text in ("kernel", "Kernel")])]
totals = kernels.groupby("name")["dur"].agg(["count", "sum"])
seconds = time.perf_counter() - start
rows = {symbols[name]: [int(row["count"]), float(row["sum"]) * 1000] for name, row in totals.iterrows()}
print(json.dumps({"seconds": seconds, "kernels": rows}))

# What reading ExecuTorch's files adds to opscope_analysis.

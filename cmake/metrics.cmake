# What the metric panels add to opscope_analysis.

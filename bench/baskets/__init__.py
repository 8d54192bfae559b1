"""The inputs and the peer of the itemset benchmarks."""

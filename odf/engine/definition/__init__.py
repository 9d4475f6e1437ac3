"""What a process is: its graph of nodes, how that is compiled, and the versions that records still run on."""

"""Several nodes on one machine, with faults of known size. docs/test-cluster.md describes it."""

"""The graph, its arithmetic, and the records that the stages exchange."""
